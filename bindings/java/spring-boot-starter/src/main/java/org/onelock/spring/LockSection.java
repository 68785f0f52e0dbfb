package org.onelock.spring;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.onelock.Grant;
import org.onelock.Hold;
import org.onelock.LockBusyException;
import org.onelock.LockRequest;
import org.onelock.OnelockException;
import org.onelock.Status;

/** Runs a call under a lock. */
final class LockSection extends Section {
    private static final Log LOG = LogFactory.getLog(WithLock.class);

    final LockOptions options;
    private final Hold hold;
    private final long grantedAt = System.nanoTime();
    /** The work, and a caller's transaction. The last to end releases the lock. */
    private final AtomicInteger users = new AtomicInteger(1);
    private final CompletableFuture<@Nullable Void> stageEnded = new CompletableFuture<>();

    private LockSection(Services services, Flow flow, List<String> keys, LockOptions options, Hold hold) {
        super(services, flow, keys);
        this.options = options;
        this.hold = hold;
    }

    static @Nullable Object run(Services services, List<String> keys, LockOptions options, Call call)
            throws Throwable {
        Flow flow = Flow.current();
        for (String key : keys) {
            if (flow.onceSection(key) != null) {
                throw OnceSection.keyUsedForBoth(call, key);
            }
            if (!flow.mayLock(key, options)) {
                throw new IllegalStateException(call.site() + " would wait for its own caller, which holds \"" + key
                        + "\" shared or with permits: make the first lock exclusive");
            }
            LockSection earlier = flow.sectionAwaitingCommit(key);
            if (earlier != null && earlier.isUncommittedFor(call)) {
                throw new IllegalStateException(call.site() + " would not see what was written under \"" + key
                        + "\", because its caller's transaction has not committed yet: call it in that transaction, "
                        + "or after it");
            }
        }
        LockRequest request = options.apply(services.store().lock(keys)).owner(flow.owner()).reentrant();
        if (!flow.hasLocked(keys)) {
            services.earlyReads().check(call, options.template);
        }
        long start = System.nanoTime();
        Hold hold;
        try {
            hold = request.waitFor(awaitStages(flow, keys, options)).acquire();
        } catch (OnelockException failure) {
            reportWait(services, options, start, failure.status());
            if (options.skipIfBusy && failure instanceof LockBusyException) {
                return null;
            }
            throw failure;
        }
        reportWait(services, options, start, Status.OK);
        return new LockSection(services, flow, keys, options, hold).runWork(call);
    }

    /** Whether the call would run outside the transaction that has this section's writes, and before its end. */
    private boolean isUncommittedFor(Call call) {
        return callersTransaction != null && !callersTransaction.isFinished() && !callersTransaction.includes(call);
    }

    private static void reportWait(Services services, LockOptions options, long start, Status outcome) {
        services.observers().tell(observer -> observer.lockWaited(options.template, since(start), outcome));
    }

    private static Duration since(long start) {
        return Duration.ofNanos(System.nanoTime() - start);
    }

    /** The store would let the flow enter a key that one of its stages still uses. Returns the rest of the wait. */
    private static Duration awaitStages(Flow flow, List<String> keys, LockOptions options) {
        Duration rest = options.wait;
        for (LockSection other : flow.sectionsWithStage()) {
            if (options.shared && other.options.shared || Collections.disjoint(keys, other.keys)) {
                continue;
            }
            long start = System.nanoTime();
            if (!Futures.await(other.stageEnded, rest)) {
                throw new LockBusyException("one of " + other.keys + " is held until the CompletionStage of an "
                        + "earlier call on this thread completes");
            }
            rest = rest.minus(since(start));
        }
        return rest.isNegative() ? Duration.ZERO : rest;
    }

    private @Nullable Object runWork(Call call) throws Throwable {
        Object result = null;
        Throwable failure = null;
        try {
            result = flow.run(this, call);
        } catch (Throwable thrown) {
            failure = thrown;
        }
        if (call.isInTransaction()) {
            users.incrementAndGet();
            callersTransaction = CallersTransaction.join(this);
            // Other holders of a shared lock or a semaphore do not see these writes either.
            if (!options.shared && options.permits == null) {
                flow.awaitCommit(this);
            }
        } else {
            flow.close(this);
        }
        if (result instanceof CompletionStage<?> stage) {
            return endAfter(stage);
        }
        failure = Futures.combine(failure, endWork());
        if (failure != null) {
            throw failure;
        }
        return result;
    }

    /** Cancelling the returned future does not stop the stage's work, so it does not release the lock. */
    private CompletableFuture<@Nullable Object> endAfter(CompletionStage<?> stage) {
        CompletableFuture<@Nullable Object> result = new CompletableFuture<>();
        Thread caller = Thread.currentThread();
        flow.stageStarted(this);
        stage.whenComplete((value, failure) -> {
            // Another thread may be an event loop, which must not wait for the store.
            CompletableFuture<@Nullable Throwable> ended =
                    Thread.currentThread() == caller ? CompletableFuture.completedFuture(endWork()) : endWorkAsync();
            ended.thenAccept(loss -> {
                flow.stageEnded(this);
                stageEnded.complete(null);
                Futures.complete(result, value, Futures.combine(Futures.cause(failure), loss));
            });
        });
        return result;
    }

    /** Returns the loss, if there was one. */
    private @Nullable Throwable endWork() {
        return users.decrementAndGet() == 0 ? release() : Futures.failureOf(hold::check);
    }

    private CompletableFuture<@Nullable Throwable> endWorkAsync() {
        Throwable loss = Futures.failureOf(hold::check);
        if (users.decrementAndGet() > 0) {
            return CompletableFuture.completedFuture(loss);
        }
        return hold.closeAsync().handle((nothing, failure) -> reportRelease(Futures.cause(failure)));
    }

    private @Nullable Throwable release() {
        return reportRelease(Futures.failureOf(hold::close));
    }

    private @Nullable Throwable reportRelease(@Nullable Throwable loss) {
        services.observers().tell(observer -> observer.lockReleased(options.template, since(grantedAt), loss != null));
        return loss;
    }

    @Override
    Grant grant() {
        return hold;
    }

    @Override
    void afterCallersTransaction(Ending ending) {
        flow.close(this);
        Throwable loss = users.decrementAndGet() == 0 ? release() : null;
        if (loss != null && ending != Ending.ROLLED_BACK) {
            LOG.warn("The lock " + options.template + " was lost, and its transaction was not rolled back", loss);
        }
    }
}
