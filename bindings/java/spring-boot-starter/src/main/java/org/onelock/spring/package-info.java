/** Annotations for locks, run-once and jobs in Spring Boot. Set the property {@code onelock.url} to use them. */
@NullMarked
package org.onelock.spring;

import org.jspecify.annotations.NullMarked;
