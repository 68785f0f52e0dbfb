package org.onelock.spring;

import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Function;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.onelock.CancelledException;
import org.onelock.Grant;
import org.onelock.LockLostException;
import org.onelock.MismatchException;
import org.onelock.OnceRequest;
import org.onelock.OnelockException;
import org.onelock.Outcome;
import org.onelock.OutcomeUnknownException;
import org.onelock.Status;

/**
 * Runs a call once. The run may outlast the call, until a caller's transaction ends, so it uses the store's
 * asynchronous form. The work itself stays on the calling thread, with that thread's transaction.
 */
final class OnceSection extends Section {
    private static final Log LOG = LogFactory.getLog(RunOnce.class);

    private final @Nullable String fingerprint;
    private final OnceOptions options;
    private final ResultCodec codec;
    private final long startedAt = System.nanoTime();

    /** Completes with null if this call is not the one that runs the work. */
    private final CompletableFuture<@Nullable Grant> granted = new CompletableFuture<>();
    private final CompletableFuture<@Nullable Object> worked = new CompletableFuture<>();
    private final CompletableFuture<@Nullable Void> committed = new CompletableFuture<>();
    /** What the store is told. */
    private final CompletableFuture<@Nullable Object> done = worked.thenCompose(v -> committed.thenApply(c -> v));
    /** Completes once the store has the result, or has released the key. */
    private final CompletableFuture<@Nullable Object> recorded = new CompletableFuture<>();

    /** The first call, or its last retry in a caller's transaction. */
    private Call call;
    private final boolean inTransaction;
    /** Null until a transaction has ended during the call. */
    private @Nullable Ending lastInnerTransaction;
    /** Null until the transaction that the method's own annotation began has ended. */
    private @Nullable Ending ownTransaction;
    private boolean bodyReturned;
    /** What the work threw in a caller's transaction. The store is told when that ends, unless there is a retry. */
    private volatile @Nullable Throwable pendingFailure;

    private OnceSection(Services services, Flow flow, String key, @Nullable String fingerprint, OnceOptions options,
            Call call) {
        super(services, flow, List.of(key));
        this.fingerprint = fingerprint;
        this.options = options;
        this.call = call;
        this.codec = new ResultCodec(options.result, services.json(), call.site());
        this.inTransaction = call.isInTransaction();
    }

    static @Nullable Object run(Services services, String key, @Nullable String fingerprint, OnceOptions options,
            Call call) throws Throwable {
        Flow flow = Flow.current();
        if (flow.hasLocked(List.of(key))) {
            throw keyUsedForBoth(call, key);
        }
        OnceSection section = new OnceSection(services, flow, key, fingerprint, options, call);
        OnceSection earlier = flow.onceSection(key);
        if (earlier != null && !earlier.releaseIfFailedAndFinished()) {
            section.checkDuplicateOf(earlier);
            return earlier.pendingFailure == null ? section.resultOf(earlier) : earlier.retry(call);
        }
        if (section.awaitGrant()) {
            section.checkEarlyReads();
            return section.runWork();
        }
        Object result = Futures.join(section.recorded);
        return call.returnsStage() ? CompletableFuture.completedFuture(result) : result;
    }

    static IllegalStateException keyUsedForBoth(Call call, String key) {
        return new IllegalStateException(call.site() + " would wait for its own caller: \"" + key + "\" is the key of "
                + "both a lock and a run-once call, which holds its key's lock. Give them different keys");
    }

    /** A callback of the caller's transaction may retry before this section is told of the end. */
    private boolean releaseIfFailedAndFinished() {
        if (pendingFailure == null || callersTransaction == null || !callersTransaction.isFinished()) {
            return false;
        }
        afterCallersTransaction(Ending.UNKNOWN);
        return true;
    }

    private void checkDuplicateOf(OnceSection earlier) {
        if (earlier.callersTransaction == null || !earlier.callersTransaction.includes(call)
                || flow.running().contains(earlier)) {
            throw new IllegalStateException(call.site() + " would wait for its own caller, which is running \""
                    + keys.get(0) + "\" or has not committed it yet");
        }
        if (fingerprint != null && earlier.fingerprint != null && !fingerprint.equals(earlier.fingerprint)) {
            report(Status.MISMATCH, false);
            throw new MismatchException("\"" + keys.get(0) + "\" has run with another fingerprint");
        }
    }

    /** Keeps the grant, because a waiting duplicate would get the key if it were released. */
    private @Nullable Object retry(Call next) throws Throwable {
        grant().check();
        call = next;
        lastInnerTransaction = null;
        ownTransaction = null;
        bodyReturned = false;
        pendingFailure = null;
        // The work opens the section again.
        flow.close(this);
        return runWork();
    }

    /** A duplicate in the transaction of the first call cannot wait for the commit, and shares its fate. */
    private @Nullable Object resultOf(OnceSection earlier) {
        CompletableFuture<@Nullable Object> result = earlier.worked.thenApply(any -> codec.copyOf(earlier.codec));
        result.whenComplete((value, failure) -> report(failure == null ? Status.OK : Status.FAILED, false));
        return call.returnsStage() ? result : Futures.join(result);
    }

    private boolean awaitGrant() {
        if (Thread.currentThread().isInterrupted()) {
            throw Futures.interrupted();
        }
        OnceRequest<@Nullable Object> request = options.apply(services.store().once(keys.get(0), codec));
        CompletableFuture<Outcome<@Nullable Object>> outcome =
                (fingerprint == null ? request : request.fingerprint(fingerprint)).executeAsync(grant -> {
                    granted.complete(grant);
                    return done;
                });
        outcome.whenComplete((ended, wrapped) -> {
            Throwable failure = Futures.cause(wrapped);
            report(outcome.isCancelled() ? Status.CANCELLED : statusOf(failure), granted.getNow(null) != null);
            Futures.complete(recorded, failure == null ? ended.value() : null, failure);
            granted.complete(null);
        });
        try {
            Futures.await(granted, ChronoUnit.FOREVER.getDuration());
        } catch (CancelledException interrupted) {
            // The grant may arrive in spite of the cancellation, and must then be given up.
            outcome.cancel(false);
            worked.completeExceptionally(interrupted);
            throw interrupted;
        }
        return granted.join() != null;
    }

    private Status statusOf(@Nullable Throwable failure) {
        if (failure == null) {
            return Status.OK;
        }
        boolean fromWork = done.isCompletedExceptionally() && !(failure instanceof LockLostException);
        return !fromWork && failure instanceof OnelockException known ? known.status() : Status.FAILED;
    }

    private void report(Status outcome, boolean ran) {
        Duration time = Duration.ofNanos(System.nanoTime() - startedAt);
        services.observers().tell(observer -> observer.onceEnded(options.template, time, outcome, ran));
    }

    /** After the grant, because a duplicate reads nothing. */
    private void checkEarlyReads() {
        try {
            services.earlyReads().check(call, options.template);
        } catch (RuntimeException refusal) {
            worked.completeExceptionally(refusal);
            awaitEnd();
            throw refusal;
        }
    }

    private @Nullable Object runWork() throws Throwable {
        Object result;
        try {
            result = flow.run(this, call);
        } catch (Throwable failure) {
            failWork(failure);
            throw failure;
        }
        if (result instanceof CompletionStage<?> stage) {
            stage.whenComplete(this::endWork);
        } else {
            endWork(result, null);
        }
        CompletableFuture<@Nullable Object> answer = joinOrEndTransaction();
        if (!call.returnsStage()) {
            return Futures.join(answer);
        }
        // A copy, so that the caller cannot complete this section's own future.
        return answer.copy();
    }

    /** Returns what the caller gets. */
    private CompletableFuture<@Nullable Object> joinOrEndTransaction() {
        Ending inner = Objects.requireNonNullElse(ownTransaction, Ending.COMMITTED);
        if (inner == Ending.COMMITTED && call.isInTransaction()) {
            callersTransaction = CallersTransaction.join(this);
            return worked.thenApply(value -> {
                // A stage may complete after the commit, which ends the grant.
                if (!grant().isHeld() && !committed.isDone()) {
                    grant().check();
                }
                return value;
            });
        }
        flow.close(this);
        endTransaction(inner);
        // After setRollbackOnly(), Spring returns the method's result. It is only not recorded.
        return recorded.handle((value, failure) -> done.isCompletedExceptionally() ? worked : recorded)
                .thenCompose(Function.identity());
    }

    private void endWork(@Nullable Object value, @Nullable Throwable failure) {
        if (failure != null) {
            worked.completeExceptionally(Futures.cause(failure));
            return;
        }
        // Before the caller can change the value.
        codec.capture(value);
        worked.complete(value);
    }

    private void failWork(Throwable failure) {
        boolean unknown = options.atMostOnce && mayBeDone(failure);
        // The caller may still commit what this call or an earlier attempt wrote, and a duplicate must see that.
        if (!unknown && call.isInTransaction()
                && (ownTransaction != Ending.ROLLED_BACK || callersTransaction != null)) {
            pendingFailure = failure;
            callersTransaction = CallersTransaction.join(this);
            return;
        }
        flow.close(this);
        worked.completeExceptionally(unknown ? new OutcomeUnknownException(failure.toString()) : failure);
        // The transaction of an earlier attempt must not end this section again.
        committed.completeExceptionally(failure);
        awaitEnd();
    }

    /** A failure tells the store that the work is not done. In these cases that is not certain. */
    private boolean mayBeDone(Throwable failure) {
        return bodyReturned || lastInnerTransaction == Ending.UNKNOWN
                || failure instanceof LockLostException && lastInnerTransaction != Ending.ROLLED_BACK
                || failure instanceof OutcomeUnknownException || failure instanceof CancellationException
                || failure instanceof VirtualMachineError || wasInterrupted(failure);
    }

    private static boolean wasInterrupted(Throwable failure) {
        // The causes may form a cycle.
        Set<Throwable> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        for (Throwable cause = failure; cause != null && seen.add(cause); cause = cause.getCause()) {
            if (cause instanceof InterruptedException) {
                return true;
            }
        }
        return Thread.currentThread().isInterrupted();
    }

    /** The method's body has returned, so a later failure is that of its commit or of other advice. */
    void afterBodyReturned() {
        bodyReturned = true;
    }

    private void endTransaction(Ending ending) {
        if (ending == Ending.COMMITTED) {
            committed.complete(null);
            return;
        }
        String message = "the transaction of " + call.site() + " is not known to have committed";
        committed.completeExceptionally(
                options.atMostOnce ? new OutcomeUnknownException(message) : new IllegalStateException(message));
    }

    private void awaitEnd() {
        recorded.exceptionally(failure -> null).join();
    }

    @Override
    Grant grant() {
        return Objects.requireNonNull(granted.join());
    }

    @Override
    boolean guardsCommit() {
        return !worked.isCompletedExceptionally() && !committed.isDone();
    }

    @Override
    void afterInnerTransaction(String name, Ending ending) {
        boolean own = name.equals(call.site());
        if (own) {
            ownTransaction = ending;
        }
        // In a caller's transaction, other transactions are not the work's.
        if (own || !inTransaction) {
            lastInnerTransaction = ending;
        }
    }

    @Override
    void afterSavepointRollback() {
        afterCallersTransaction(Ending.ROLLED_BACK);
    }

    @Override
    void afterCallersTransaction(Ending ending) {
        if (committed.isDone()) {
            return;
        }
        flow.close(this);
        Throwable thrown = pendingFailure;
        if (thrown != null) {
            worked.completeExceptionally(thrown);
        }
        endTransaction(ending);
        recorded.whenComplete((value, failure) -> {
            if (failure != null && !done.isCompletedExceptionally()) {
                LOG.warn(call.site() + " has committed, but was not recorded, so it may run again", failure);
            }
        });
        if (worked.isDone()) {
            awaitEnd();
        }
    }
}
