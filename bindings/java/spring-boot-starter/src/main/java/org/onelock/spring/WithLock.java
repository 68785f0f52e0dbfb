package org.onelock.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.util.concurrent.CompletionStage;
import org.onelock.LockBusyException;
import org.onelock.LockLostException;

/**
 * Runs a method under a lock.
 *
 * <pre>
 * &#64;Transactional
 * &#64;WithLock({"user:#{#userId}", "team:#{#team.id}"})
 * public void join(long userId, Team team) { ... }
 * </pre>
 *
 * <p>The lock is taken before the method's transaction begins, and released after that completes, also if it is a
 * caller's. If the hold is lost, the transaction is rolled back with a {@link LockLostException}. If the method returns
 * a {@link CompletionStage}, the lock is held until that completes. Nested calls may enter a key again.
 *
 * <p>A call on {@code this} does not go through Spring's proxy, and takes no lock: see {@link Locks}. On a class or an
 * interface, the annotation applies to each public method that has none of its own.
 *
 * <p>A time is text with a unit, such as {@code "500ms"} or {@code "2m"}. Text may have <code>${...}</code>
 * placeholders.
 */
@Documented
@Inherited
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.TYPE})
public @interface WithLock {
    /**
     * The keys, which are taken all or none. Each may have expressions in <code>#{...}</code>. A collection or an array
     * gives one key for each element.
     */
    String[] value();

    /**
     * The longest wait, after which the call throws {@link LockBusyException}: a time, {@code "0"} or
     * {@code "forever"}. By default 30 s, or none with {@link #skipIfBusy}.
     */
    String waitFor() default "";

    /** The hold is lost this long after the grant, even if the method still runs. */
    String maxHold() default "";

    /** After an earlier release, the keys stay held until this long after the grant. */
    String minHold() default "";

    /** Up to 128 bytes that are shown to whoever asks who holds the key. */
    String label() default "";

    /** A read lock, which any number can hold together. */
    boolean shared() default false;

    /** If not 0, a semaphore that this many can hold together. */
    int permits() default 0;

    /** If the lock is busy, the call returns without running the method, which must be void. */
    boolean skipIfBusy() default false;
}
