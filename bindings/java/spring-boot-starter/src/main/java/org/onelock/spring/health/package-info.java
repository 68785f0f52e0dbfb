/** An Actuator health check. */
@NullMarked
package org.onelock.spring.health;

import org.jspecify.annotations.NullMarked;
