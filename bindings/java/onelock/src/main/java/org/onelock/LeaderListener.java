package org.onelock;

/** Is told of a campaign's terms. The calls alternate, on the campaign's thread. An exception ends the campaign. */
public interface LeaderListener {
    /** Start the leader's work on another thread, and return: a loss is reported only after that. */
    void elected(Grant grant);

    /**
     * Stop the leader's work before you return.
     *
     * @param why a {@link LockLostException}, and then another leader may exist already; or a
     *     {@link CancelledException}, and then the key is held until you return
     */
    void deposed(OnelockException why);
}
