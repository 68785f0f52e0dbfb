/** A lock registry for Spring Integration. */
@NullMarked
package org.onelock.spring.integration;

import org.jspecify.annotations.NullMarked;
