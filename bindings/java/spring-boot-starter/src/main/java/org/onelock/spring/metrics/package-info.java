/** Micrometer meters. */
@NullMarked
package org.onelock.spring.metrics;

import org.jspecify.annotations.NullMarked;
