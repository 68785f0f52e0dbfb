package org.onelock.spring;

import java.util.Objects;
import java.util.concurrent.CompletionStage;
import org.jspecify.annotations.Nullable;
import org.onelock.Action;
import org.onelock.Grant;
import org.onelock.Work;

/**
 * A call of an annotated method or a lambda.
 *
 * @param site names the method or lambda in messages; for a method, it is also the name of its transaction
 * @param returnsStage whether the work goes on until the {@link CompletionStage} that it returns completes
 * @param suspendsTransaction whether the work runs outside a caller's transaction, as with REQUIRES_NEW
 */
record Call(String site, boolean returnsStage, boolean suspendsTransaction, Work<?, ?> work) {
    /** Runs a call under a lock, or once. */
    interface Runner {
        @Nullable Object run(Call call) throws Throwable;
    }

    static Call ofLambda(Object lambda, Work<?, ?> work, boolean returnsStage) {
        String site = Objects.requireNonNull(lambda, "the work is null").getClass().getName();
        return new Call(site, returnsStage, false, work);
    }

    static Call ofAction(Action<?> action) {
        return ofLambda(action, grant -> {
            action.run(grant);
            return null;
        }, false);
    }

    @SuppressWarnings("unchecked") // The runner returns the work's result, and throws only X or what is unchecked.
    <T extends @Nullable Object, X extends Throwable> T runAs(Runner runner) throws X {
        try {
            return (T) runner.run(this);
        } catch (Throwable failure) {
            throw (X) failure;
        }
    }

    /** The declared type may be Object, so the result's class is checked too. */
    @Nullable Object runWork(Grant grant) throws Throwable {
        Object result = work.call(grant);
        if (returnsStage) {
            return Objects.requireNonNull(result, () -> site + " returned null, and not a CompletionStage");
        }
        if (result != null && ReturnTypes.isLazy(result.getClass())) {
            throw new IllegalStateException(site + " returned a " + result.getClass().getName() + ", whose work "
                    + "would go on without the lock: return a finished value, declare CompletableFuture as the "
                    + "method's return type, or use callStage(...) for a lambda");
        }
        return result;
    }

    /** Whether the work is part of a transaction that is in progress on this thread. */
    boolean isInTransaction() {
        return !suspendsTransaction && Transactions.isActive();
    }
}
