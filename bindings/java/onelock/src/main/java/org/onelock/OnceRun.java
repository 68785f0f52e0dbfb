package org.onelock;

import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Engine;
import org.onelock.internal.Errors;
import org.onelock.internal.OnceCall;
import org.onelock.internal.OnceSpec;
import org.onelock.internal.Pending;
import org.onelock.internal.Stages;
import org.onelock.internal.Threads;

/** One run-once call: does the steps that the engine asks for. One thread at a time does them. */
final class OnceRun<T extends @Nullable Object> {
    private final OnceCall call;
    private final String key;
    private final Codec<T> codec;
    private final @Nullable Supplier<Optional<T>> probe;

    private volatile boolean cancelled;
    private volatile boolean workStarted;
    private boolean workSucceeded;
    private boolean probeFound;
    private @Nullable T value;
    private @Nullable Exception encodingFailure;
    /** What the caller's own work or probe threw. */
    private @Nullable Throwable thrown;

    OnceRun(Engine engine, OnceSpec spec, Codec<T> codec, @Nullable Supplier<Optional<T>> probe) {
        this.key = spec.key;
        this.codec = codec;
        this.probe = probe;
        this.call = engine.beginOnce(spec);
    }

    <X extends Throwable> Outcome<T> run(Work<T, X> work) throws X {
        OnceCall.Ending ending;
        try {
            if (Thread.currentThread().isInterrupted()) {
                cancel();
            }
            for (OnceCall.Step step = awaitStep(); step != OnceCall.Step.END; step = awaitStep()) {
                if (step == OnceCall.Step.PROBE) {
                    probe();
                } else if (beginWork()) {
                    doWork(work);
                }
            }
        } finally {
            ending = call.end();
        }
        return this.<X>outcome(ending);
    }

    private OnceCall.Step awaitStep() {
        return new Pending<>(call.next(), this::cancel).await();
    }

    private void doWork(Work<T, ?> work) {
        T result;
        try {
            result = Errors.refuseUnfinished(work.call(call.grant()));
        } catch (Throwable failure) {
            endWork(null, failure);
            return;
        }
        endWork(result, null);
    }

    Pending<Outcome<T>> start(Function<Grant, ? extends CompletionStage<T>> work) {
        CompletableFuture<Outcome<T>> result = new CompletableFuture<>();
        doNextStep(work, result);
        return new Pending<>(result, this::cancel);
    }

    private void doNextStep(Function<Grant, ? extends CompletionStage<T>> work, CompletableFuture<Outcome<T>> result) {
        call.next().whenCompleteAsync((step, failure) -> {
            if (step == OnceCall.Step.WORK && beginWork()) {
                Stages.start(() -> work.apply(call.grant())).whenComplete((done, workFailure) -> {
                    endWork(done, workFailure == null ? null : Stages.cause(workFailure));
                    doNextStep(work, result);
                });
            } else if (failure != null || step == OnceCall.Step.END) {
                thrown = failure != null ? failure : thrown;
                Stages.complete(result, () -> this.<RuntimeException>outcome(call.end()));
            } else {
                if (step == OnceCall.Step.PROBE) {
                    probe();
                }
                doNextStep(work, result);
            }
        }, Threads.CALLBACKS);
    }

    /** Work that has started is never cancelled, so that its result is recorded. */
    private void cancel() {
        cancelled = true;
        if (!workStarted) {
            call.cancel();
        }
    }

    private void probe() {
        try {
            Optional<T> found = probe == null || cancelled ? Optional.empty()
                    : Objects.requireNonNull(probe.get(), "the probe returned null, and not an Optional");
            probeFound = found.isPresent();
            found.ifPresent(this::reportResult);
        } catch (Throwable failure) {
            thrown = failure;
            call.report(OnceCall.Finding.CANNOT_TELL, null);
            cancel();
        }
    }

    private boolean beginWork() {
        workStarted = !cancelled;
        if (!workStarted && thrown == null) {
            thrown = Errors.of(Status.CANCELLED, "the call was cancelled");
        }
        return workStarted;
    }

    private void endWork(@Nullable T result, @Nullable Throwable failure) {
        if (failure == null) {
            workSucceeded = true;
            reportResult(result);
            return;
        }
        thrown = failure;
        boolean unknown = Thread.currentThread().isInterrupted() || Errors.causes(failure).anyMatch(
                each -> each instanceof OutcomeUnknownException || each instanceof InterruptedException
                        || each instanceof CancellationException || each instanceof VirtualMachineError);
        call.report(unknown ? OnceCall.Finding.CANNOT_TELL : OnceCall.Finding.NOT_DONE, null);
    }

    private void reportResult(@Nullable T result) {
        value = result;
        byte[] encoded = null;
        try {
            encoded = codec.encode(result);
        } catch (Exception | Error failure) {
            encodingFailure = failure instanceof Exception e ? e : new ExecutionException(failure);
        }
        call.report(OnceCall.Finding.DONE, encoded);
    }

    @SuppressWarnings("unchecked") // The work can throw only X, or what is unchecked.
    private <X extends Throwable> Outcome<T> outcome(OnceCall.Ending ending) throws X {
        if (thrown != null) {
            throw (X) thrown;
        }
        RuntimeException failure = ending.failure();
        if (failure != null) {
            if (workSucceeded && failure instanceof OnelockException known) {
                known.setResult(value);
            }
            throw failure;
        }
        byte[] bytes = ending.result();
        if (workSucceeded && bytes == null) {
            Errors.warn("the result of \"" + key + "\" is not kept, so its duplicates will fail: "
                    + (encodingFailure == null ? "it is larger than 512 KiB" : "it cannot be encoded"),
                    encodingFailure);
        }
        T result = workSucceeded || probeFound ? value : decode(bytes);
        return new Outcome<>(result, workSucceeded, bytes != null, Duration.ofMillis(ending.ageMs()));
    }

    private T decode(byte @Nullable [] bytes) {
        String done = "\"" + key + "\" is done, but its result ";
        if (bytes == null) {
            throw new ResultNotKeptException(done + "was too large or could not be encoded", null);
        }
        try {
            return codec.decode(bytes);
        } catch (Exception failure) {
            throw new ResultNotKeptException(done + "cannot be decoded: " + failure, failure);
        }
    }
}
