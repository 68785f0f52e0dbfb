package org.onelock;

/** The work of a schedule. */
@FunctionalInterface
public interface ScheduledWork {
    /** Does the work of one scheduled time. An exception is a failed run, and is kept in the history. */
    void run(Run run, Grant grant) throws Exception;
}
