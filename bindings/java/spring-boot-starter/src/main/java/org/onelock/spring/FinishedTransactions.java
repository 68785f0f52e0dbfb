package org.onelock.spring;

import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.TransactionExecution;

/**
 * Knows whether the thread's transaction has committed or rolled back, and is running its callbacks. Spring still lets
 * a method join it then.
 */
final class FinishedTransactions {
    private record Entry(TransactionExecution transaction, boolean finished) {
    }

    /** Innermost first: the finished transactions, and those that their callbacks have begun. */
    private static final ThreadLocal<@Nullable Deque<Entry>> ENTRIES = new ThreadLocal<>();

    private FinishedTransactions() {
    }

    static boolean includeCurrent() {
        Deque<Entry> entries = ENTRIES.get();
        if (entries != null) {
            for (Entry entry : entries) {
                // Another listener's failure can prevent the removal.
                if (!entry.transaction().isCompleted()) {
                    return entry.finished();
                }
            }
        }
        return false;
    }

    static void begun(TransactionExecution transaction) {
        if (ENTRIES.get() != null) {
            push(transaction, false);
        }
    }

    static void finish(TransactionExecution transaction) {
        push(transaction, true);
    }

    private static void push(TransactionExecution transaction, boolean finished) {
        if (!transaction.isNewTransaction()) {
            return;
        }
        if (ENTRIES.get() == null) {
            ENTRIES.set(new ArrayDeque<>(2));
        }
        ENTRIES.get().push(new Entry(transaction, finished));
    }

    /** The transaction's callbacks have all run. */
    static void remove(TransactionExecution transaction) {
        Deque<Entry> entries = ENTRIES.get();
        if (entries != null) {
            entries.removeIf(entry -> entry.transaction() == transaction || entry.transaction().isCompleted());
            if (entries.isEmpty()) {
                ENTRIES.remove();
            }
        }
    }
}
