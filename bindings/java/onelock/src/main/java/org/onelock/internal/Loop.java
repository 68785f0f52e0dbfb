package org.onelock.internal;

/** Work for a platform thread of its own. The body runs once, and blocks until `cancel` makes it throw. */
public record Loop(Runnable body, Runnable cancel) {
}
