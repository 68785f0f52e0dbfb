package org.onelock;

/** The state of a job. */
public enum JobState {
    /** Due, delayed, or waiting for a retry or for its key. */
    WAITING,
    /** Or claimed, and in a dispatcher's local queue. */
    RUNNING,
    DONE,
    FAILED,
    CANCELLED
}
