package org.onelock.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.onelock.Job;
import org.onelock.PermanentJobFailure;

/**
 * Runs a method for each job of a type. Delivery is at least once.
 *
 * <pre>
 * &#64;JobHandler("mail")
 * public void send(Mail mail) { ... }
 * </pre>
 *
 * <p>The method may take the {@link Job}, the payload, or both. A payload is a {@code byte[]}, a {@code String} as it
 * is, or any other type from JSON. The job is done when the method returns, and is retried if it throws anything but a
 * {@link PermanentJobFailure}. The call goes through the bean's proxy, so other annotations apply.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
public @interface JobHandler {
    /** The job type, which may have <code>${...}</code> placeholders. */
    String value();
}
