package org.onelock;

/**
 * The result of adding one job.
 *
 * @param id the new job's id, or that of the existing job with the same unique key
 * @param added false if such a job existed
 */
public record JobReceipt(long id, boolean added) {
}
