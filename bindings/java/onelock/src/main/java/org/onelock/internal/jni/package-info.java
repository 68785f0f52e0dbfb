/** The engine that calls the C library. */
@NullMarked
package org.onelock.internal.jni;

import org.jspecify.annotations.NullMarked;
