package org.onelock.internal.jni;

import java.time.Duration;
import java.time.Instant;
import org.jspecify.annotations.Nullable;
import org.onelock.Job;
import org.onelock.JobDetails;
import org.onelock.JobHandlerFunction;
import org.onelock.PermanentJobFailure;
import org.onelock.Status;
import org.onelock.internal.Errors;

/** One attempt of a job: it runs the handler, interrupts it, and reports its result. */
final class NativeJob implements Job {
    private static final byte @Nullable [] NOT_DESCRIBED =
            ValueReader.encode("the handler threw an exception that cannot be turned into text");

    private final DispatcherHandle dispatcher;
    private final long handle;
    private final JobDetails details;

    /** Guards `thread`. The handler can lock this job's own monitor, but not this one. */
    private final Object threadLock = new Object();
    private @Nullable Thread thread;

    NativeJob(DispatcherHandle dispatcher, long handle, JobDetails details) {
        this.dispatcher = dispatcher;
        this.handle = handle;
        this.details = details;
    }

    /** It never throws. */
    void run(JobHandlerFunction handler) {
        Status result = Status.FAILED;
        byte[] message = null;
        try {
            Throwable failure = call(handler);
            if (failure == null) {
                result = Status.OK;
            } else {
                result = failure instanceof PermanentJobFailure ? Status.INVALID : Status.FAILED;
                message = ValueReader.encode(Errors.describe(failure));
                // The job keeps only the text, so this is the one place that shows the stack trace.
                if (!shouldStop()) {
                    Errors.warn(this + " has failed", failure);
                }
            }
        } catch (Throwable whileReporting) {
            // The exception's own toString has failed, or memory has run out.
            message = message == null ? NOT_DESCRIBED : message;
        } finally {
            dispatcher.finish(handle, result, message);
        }
    }

    private @Nullable Throwable call(JobHandlerFunction handler) {
        setThread(Thread.currentThread());
        try {
            // An interrupt that came before this thread was known has had no effect.
            if (shouldStop()) {
                return Errors.of(Status.CANCELLED, "the job had to stop before its handler began");
            }
            handler.handle(this);
            return null;
        } catch (Throwable failure) {
            return failure;
        } finally {
            setThread(null);
        }
    }

    /** Also clears this thread's interrupt, so that one job's interrupt never reaches the next. */
    private void setThread(@Nullable Thread current) {
        synchronized (threadLock) {
            thread = current;
            Thread.interrupted();
        }
    }

    void interrupt() {
        synchronized (threadLock) {
            if (thread != null) {
                thread.interrupt();
            }
        }
    }

    @Override
    public long id() {
        return details.info().id();
    }

    @Override
    public String type() {
        return details.info().type();
    }

    @Override
    public byte[] payload() {
        return details.payload().clone();
    }

    @Override
    public int attempt() {
        return details.info().attempts();
    }

    @Override
    public String key() {
        return details.key();
    }

    @Override
    public Instant added() {
        return details.info().added();
    }

    @Override
    public boolean shouldStop() {
        return dispatcher.shouldStop(handle);
    }

    @Override
    public Duration remaining() {
        return Duration.ofMillis(dispatcher.remainingMs(handle));
    }

    @Override
    public String toString() {
        return "attempt " + attempt() + " of job " + id() + " (" + type() + ")";
    }
}
