/** What the public classes and both engines share. It is no part of the API. */
@NullMarked
package org.onelock.internal;

import org.jspecify.annotations.NullMarked;
