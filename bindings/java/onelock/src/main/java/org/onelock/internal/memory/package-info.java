/** memory:// with no native code. It follows the C library, and the same tests run on both. */
@NullMarked
package org.onelock.internal.memory;

import org.jspecify.annotations.NullMarked;
