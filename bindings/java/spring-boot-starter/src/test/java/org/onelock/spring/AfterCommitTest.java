package org.onelock.spring;

import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

/** Calls from a transaction's callbacks. An AFTER_COMMIT event listener runs in afterCompletion. */
class AfterCommitTest extends TransactionTestBase {
    private void commit(Runnable work, String callback, Runnable afterwards) {
        // Spring only logs what afterCompletion throws.
        CompletableFuture<Void> start = new CompletableFuture<>();
        CompletableFuture<Void> result = start.thenRun(afterwards);
        transaction().executeWithoutResult(status -> {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCommit() {
                    if (callback.equals("afterCommit")) {
                        start.complete(null);
                    }
                }

                @Override
                public void afterCompletion(int ending) {
                    start.complete(null);
                }
            });
            work.run();
        });
        result.join();
    }

    @ParameterizedTest
    @ValueSource(strings = {"afterCommit", "afterCompletion"})
    void refusesAMethodThatJoinsTheFinishedTransaction(String callback) {
        commit(() -> { }, callback, () -> {
            assertThatThrownBy(() -> service.once(key, this::addRow)).hasMessageContaining("REQUIRES_NEW");
            service.lockedNew(key + "-other", () -> 1);
            assertThatThrownBy(() -> service.locked(key + "-lock", this::addRow)).hasMessageContaining("REQUIRES_NEW");
        });
        assertThat(app.heldKeys()).isEmpty();
        assertThat(service.once(key, this::addRow)).isEqualTo(1);
        assertThat(rows.count(key)).isEqualTo(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"afterCommit", "afterCompletion"})
    void allowsMethodsWithANewTransactionOrNone(String callback) {
        commit(() -> service.locked(key, this::addRow), callback, () -> {
            assertThat(service.lockedOnly(key, () -> 1)).isEqualTo(1);
            assertThat(service.lockedNew(key, () -> service.locked(key, this::addRow))).isEqualTo(2);
            service.onceOnly(key + "-none", () -> 7);
            service.onceNew(key + "-new", this::addRow);
        });
        assertThat(app.heldKeys()).isEmpty();
        assertThat(service.once(key + "-none", () -> -1)).isEqualTo(7);
        assertThat(service.once(key + "-new", () -> -1)).isEqualTo(3);
        assertThat(rows.count(key)).isEqualTo(3);
    }

    @ParameterizedTest
    @ValueSource(strings = {"afterCommit", "afterCompletion"})
    void allowsARetryOfAMethodThatThrewInTheTransaction(String callback) {
        commit(() -> assertThatThrownBy(() -> service.onceChecked(key, this::addRow)).isInstanceOf(IOException.class),
                callback, () -> service.onceNew(key, this::addRow));
        assertThat(service.once(key, () -> -1)).isEqualTo(2);
    }
}
