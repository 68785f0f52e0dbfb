package org.onelock.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.onelock.LockBusyException;
import org.onelock.MismatchException;
import org.onelock.OutcomeUnknownException;

/**
 * Runs a method once for a key. Duplicate calls wait for that run, and get its result, which is kept as JSON.
 *
 * <pre>
 * &#64;Transactional
 * &#64;RunOnce("register:#{#email}")
 * public Account register(String email) { ... }
 * </pre>
 *
 * <p>The result is recorded after the method's transaction has committed, also if that is a caller's. If the method
 * throws, or the transaction is rolled back, the next call runs. Keys, times and proxies are as for {@link WithLock}.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
public @interface RunOnce {
    /** The key, which may have expressions in <code>#{...}</code>. */
    String value();

    /**
     * The longest wait for another call that is running the method, after which this one throws
     * {@link LockBusyException}: a time, {@code "0"} or {@code "forever"}. By default 30 s.
     */
    String waitFor() default "";

    /** How long the result is kept: 1 hour by default. */
    String keep() default "";

    /** The run's lock is lost this long after the grant, even if the method still runs. */
    String maxHold() default "";

    /** Up to 128 bytes that are shown to whoever asks who holds the key. */
    String label() default "";

    /**
     * Text with expressions that identifies the request. A call with the same key and another fingerprint throws
     * {@link MismatchException}.
     */
    String fingerprint() default "";

    /**
     * For effects that a rollback does not undo. If the process dies or loses its lock during the run, or the method
     * fails after an interrupt, or it returns but its transaction fails or is rolled back, later calls throw
     * {@link OutcomeUnknownException}.
     */
    boolean atMostOnce() default false;
}
