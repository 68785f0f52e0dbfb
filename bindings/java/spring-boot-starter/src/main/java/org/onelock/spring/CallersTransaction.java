package org.onelock.spring;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Keeps the sections whose calls have returned into a transaction open, until that transaction completes. */
final class CallersTransaction implements TransactionSynchronization {
    private final List<Section> sections = new ArrayList<>();
    /** How many sections had joined before each savepoint. One that is absent is older than all of them. */
    private final Map<Object, Integer> savepoints = new IdentityHashMap<>();
    private volatile boolean finished = Transactions.isFinished();

    private CallersTransaction() {
    }

    /** A transaction must be active. */
    static CallersTransaction join(Section section) {
        CallersTransaction current = find();
        if (current == null) {
            current = new CallersTransaction();
            TransactionSynchronizationManager.registerSynchronization(current);
        }
        current.sections.add(section);
        return current;
    }

    /** Whether it has committed or rolled back. Its callbacks may run before its sections are released. */
    boolean isFinished() {
        return finished;
    }

    /** Whether the call's work is part of this transaction. */
    boolean includes(Call call) {
        return call.isInTransaction() && find() == this;
    }

    /** Those of the thread's current transaction, and not of a suspended one. */
    static List<Section> sections() {
        CallersTransaction current = Transactions.isActive() ? find() : null;
        return current == null ? List.of() : current.sections;
    }

    private static @Nullable CallersTransaction find() {
        for (TransactionSynchronization synchronization : TransactionSynchronizationManager.getSynchronizations()) {
            if (synchronization instanceof CallersTransaction found) {
                return found;
            }
        }
        return null;
    }

    @Override
    public void savepoint(Object savepoint) {
        savepoints.put(savepoint, sections.size());
    }

    @Override
    public void savepointRollback(Object savepoint) {
        sections.subList(savepoints.getOrDefault(savepoint, 0), sections.size())
                .forEach(Section::afterSavepointRollback);
    }

    @Override
    public void beforeCommit(boolean readOnly) {
        Set<List<String>> renewed = new HashSet<>();
        for (Section section : sections) {
            section.checkBeforeCommit(!readOnly && section.guardsCommit() && renewed.add(section.keys));
        }
    }

    @Override
    public void beforeCompletion() {
        finished = true;
    }

    @Override
    public void afterCompletion(int status) {
        Section.Ending ending = status == STATUS_COMMITTED ? Section.Ending.COMMITTED
                : status == STATUS_ROLLED_BACK ? Section.Ending.ROLLED_BACK : Section.Ending.UNKNOWN;
        for (Section section : sections) {
            section.afterCallersTransaction(ending);
        }
    }
}
