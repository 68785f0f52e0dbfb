package org.onelock.spring;

import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.AbstractPlatformTransactionManager;

/**
 * Checks the thread's holds before each commit of a transaction manager. Unlike advice, it also sees the transactions
 * of a TransactionTemplate and of the beans that a locked method calls.
 */
final class CommitListener implements TransactionExecutionListener {
    private static final Set<String> JPA_MANAGER = Set.of("org.springframework.orm.jpa.JpaTransactionManager");

    private final boolean flush;

    private CommitListener(boolean flush) {
        this.flush = flush;
    }

    /** Does nothing unless the bean is a transaction manager. */
    static void addTo(Object bean) {
        if (bean instanceof AbstractPlatformTransactionManager manager) {
            List<TransactionExecutionListener> listeners = new ArrayList<>(manager.getTransactionExecutionListeners());
            if (listeners.stream().noneMatch(CommitListener.class::isInstance)) {
                listeners.add(new CommitListener(Classes.isSubtypeOfAny(bean.getClass(), JPA_MANAGER)));
                manager.setTransactionExecutionListeners(listeners);
            }
        }
    }

    @Override
    public void afterBegin(TransactionExecution transaction, @Nullable Throwable failure) {
        if (failure == null) {
            FinishedTransactions.begun(transaction);
        }
    }

    @Override
    public void beforeRollback(TransactionExecution transaction) {
        FinishedTransactions.finish(transaction);
    }

    @Override
    public void beforeCommit(TransactionExecution transaction) {
        try {
            checkHolds(transaction);
        } finally {
            FinishedTransactions.finish(transaction);
        }
    }

    private void checkHolds(TransactionExecution transaction) {
        if (!Flow.exists() || !transaction.isNewTransaction() || transaction.isRollbackOnly()) {
            return;
        }
        Deque<Section> running = Flow.current().running();
        List<Section> returned = CallersTransaction.sections();
        boolean writes = !transaction.isReadOnly();
        // JPA would write as a part of the commit, after the check, and that can wait a long time for a row.
        if (flush && writes && running.size() + returned.size() > 0) {
            ((TransactionStatus) transaction).flush();
        }
        running.forEach(section -> section.checkBeforeCommit(writes));
        // CallersTransaction has renewed these.
        returned.forEach(section -> section.checkBeforeCommit(false));
    }

    @Override
    public void afterCommit(TransactionExecution transaction, @Nullable Throwable failure) {
        ended(transaction, failure == null ? Section.Ending.COMMITTED : Section.Ending.UNKNOWN);
    }

    /** A rollback that fails may follow a commit that got no answer. */
    @Override
    public void afterRollback(TransactionExecution transaction, @Nullable Throwable failure) {
        ended(transaction, failure == null ? Section.Ending.ROLLED_BACK : Section.Ending.UNKNOWN);
    }

    private static void ended(TransactionExecution transaction, Section.Ending ending) {
        FinishedTransactions.remove(transaction);
        if (Flow.exists() && !transaction.isReadOnly()) {
            for (Section section : Flow.current().running()) {
                section.afterInnerTransaction(transaction.getTransactionName(), ending);
            }
        }
    }
}
