/** A lock provider for ShedLock. */
@NullMarked
package org.onelock.spring.shedlock;

import org.jspecify.annotations.NullMarked;
