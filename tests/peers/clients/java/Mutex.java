/** One client's lock on one key. */
interface Mutex {
    boolean tryLock() throws Exception;

    void lock() throws Exception;

    void unlock() throws Exception;
}
