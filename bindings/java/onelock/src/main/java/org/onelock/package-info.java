/** Locks, run-once, schedules, leadership and jobs. Start with {@link org.onelock.Onelock}. */
@NullMarked
package org.onelock;

import org.jspecify.annotations.NullMarked;
