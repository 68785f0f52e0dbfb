package org.onelock.spring;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.onelock.LockBusyException;
import org.onelock.LockLostException;
import org.onelock.testing.Wait;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.support.TransactionTemplate;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

class WithLockTransactionTest extends TransactionTestBase {
    private int addRowIfAbsent() {
        return rows.count(key) == 0 ? addRow() : 0;
    }

    @Test
    void concurrentCallsSeeEachOthersCommits() {
        IntStream.range(0, 8).mapToObj(i -> App.inThread(() -> i % 2 == 0 ? service.locked(key, this::addRowIfAbsent)
                : transaction().execute(status -> service.locked(key, this::addRowIfAbsent))))
                .toList().forEach(CompletableFuture::join);
        assertThat(rows.count(key)).isEqualTo(1);
    }

    private List<String> lockAtBeginAndAfterCommit() {
        List<String> seen = new ArrayList<>();
        app.get(DataSourceTransactionManager.class).addListener(new TransactionExecutionListener() {
            @Override
            public void beforeBegin(TransactionExecution transaction) {
                seen.add("begin " + app.held(key));
            }

            @Override
            public void afterCommit(TransactionExecution transaction, @Nullable Throwable failure) {
                seen.add("committed " + app.held(key));
            }
        });
        service.locked(key, this::addRow);
        assertThat(app.held(key)).isFalse();
        return seen;
    }

    @Test
    void theLockSurroundsTheMethodsTransaction() {
        assertThat(lockAtBeginAndAfterCommit()).containsExactly("begin true", "committed true");
    }

    @Configuration(proxyBeanMethods = false)
    @EnableTransactionManagement(order = 0)
    @Import(Database.class)
    static class TransactionsFirst {
    }

    @Test
    void theLockSurroundsATransactionWhoseAdviceComesFirst() {
        start(TransactionsFirst.class);
        assertThat(lockAtBeginAndAfterCommit()).containsExactly("begin true", "committed true");
        assertThatThrownBy(() -> service.onceNew(key, this::addRowAndLoseLock)).isInstanceOf(LockLostException.class);
        assertThat(rows.count(key)).isEqualTo(1);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aCallersTransactionKeepsTheLockAndMayEnterItAgain(boolean commit) {
        transaction().executeWithoutResult(status -> {
            service.locked(key, this::addRow);
            assertThat(app.store().lock(key).tryAcquire()).isEmpty();
            service.lockedOnly(key, this::addRow);
            app.get(Locks.class).withLock(key).waitFor(Duration.ZERO).run(grant -> addRow());
            if (!commit) {
                status.setRollbackOnly();
            }
        });
        assertThat(app.held(key)).isFalse();
        assertThat(rows.count(key)).isEqualTo(commit ? 3 : 0);
    }

    @Test
    void aCallersTransactionKeepsTheLockOfALambdaThatFailed() {
        transaction().executeWithoutResult(status -> {
            assertThatThrownBy(() -> app.get(Locks.class).withLock(key).run(grant -> {
                throw new IOException();
            })).isInstanceOf(IOException.class);
            assertThat(app.held(key)).isTrue();
        });
        assertThat(app.held(key)).isFalse();
    }

    @Test
    void requiresNewReleasesBeforeTheCallersTransactionEnds(CapturedOutput output) {
        transaction().executeWithoutResult(status -> {
            service.lockedNew(key, this::addRow);
            assertThat(app.held(key)).isFalse();
        });
        assertThat(output).doesNotContain("may see data");
    }

    @Test
    void anotherTransactionCannotEnterAKeyThatAwaitsTheCallersCommit() {
        transaction().executeWithoutResult(status -> {
            service.locked(key, this::addRow);
            assertThatThrownBy(() -> service.lockedNew(key, this::addRowIfAbsent))
                    .isInstanceOf(IllegalStateException.class).hasMessageContaining("has not committed");
            assertThatThrownBy(() -> transaction(Propagation.REQUIRES_NEW)
                    .execute(inner -> service.locked(key, this::addRowIfAbsent)))
                    .isInstanceOf(IllegalStateException.class).hasMessageContaining("has not committed");
        });
        assertThat(app.held(key)).isFalse();
        assertThat(rows.count(key)).isEqualTo(1);
    }

    @Test
    void anotherTransactionMayShareAKeyThatTheCallerShares() {
        WithLockRequest shared = app.get(Locks.class).withLock(key).shared();
        transaction().executeWithoutResult(status -> {
            shared.run(grant -> rows.count(key));
            transaction(Propagation.REQUIRES_NEW).execute(inner -> shared.call(grant -> addRow()));
        });
        assertThat(rows.count(key)).isEqualTo(1);
    }

    @Test
    void aLossRollsBackTheMethodsTransaction() {
        assertThatThrownBy(() -> service.locked(key, this::addRowAndLoseLock)).isInstanceOf(LockLostException.class);
        assertThat(rows.count(key)).isZero();
    }

    @Test
    void aLossRollsBackATransactionThatBeginsInsideTheMethod() {
        assertThatThrownBy(() -> service.lockedOnly(key, () -> transaction().execute(status -> addRowAndLoseLock())))
                .isInstanceOf(LockLostException.class);
        assertThat(rows.count(key)).isZero();
    }

    @Test
    void aLossAfterTheMethodRollsBackTheCallersTransaction() {
        assertThatThrownBy(() -> transaction().executeWithoutResult(status -> {
            service.locked(key, this::addRow);
            breakLock();
            transaction(Propagation.REQUIRES_NEW).execute(inner -> rows.add(key + "-audit"));
        })).isInstanceOf(LockLostException.class);
        assertThat(rows.count(key)).isZero();
        assertThat(rows.count(key + "-audit")).isEqualTo(1);
        assertThat(app.get(Reports.class).all).endsWith("lost #{#key}");
    }

    @Test
    void catchingALossDoesNotLetTheCallerCommit() {
        start(WithTransactions.class, "onelock.renew-before-commit=false");
        WithLockRequest brief = app.get(Locks.class).withLock(key).maxHold(Duration.ofMillis(200));
        assertThatThrownBy(() -> transaction().executeWithoutResult(status -> {
            addRow();
            assertThatThrownBy(() -> brief.run(grant -> Wait.eventually(() -> !grant.isHeld())))
                    .isInstanceOf(LockLostException.class);
        })).isInstanceOf(LockLostException.class);
        assertThat(rows.count(key)).isZero();
    }

    @Test
    void anOutageWithinTheLeaseDoesNotPreventTheCommit() {
        start(WithTransactions.class, "onelock.timeout=200ms");
        service.locked(key, () -> {
            addRow();
            pauseRedis(Duration.ofMillis(700));
            return null;
        });
        assertThat(rows.count(key)).isEqualTo(1);
        Wait.eventually(() -> catchThrowable(() -> assertThat(app.held(key)).isFalse()) == null);
    }

    @Test
    void aStageInACallersTransactionHoldsUntilBothHaveEnded() {
        WithLockRequest lock = app.get(Locks.class).withLock(key).waitFor(Duration.ZERO);
        CompletableFuture<Integer> stage = new CompletableFuture<>();
        transaction().executeWithoutResult(status -> {
            lock.callStage(grant -> CompletableFuture.completedFuture(1)).join();
            assertThat(app.held(key)).isTrue();
            lock.callStage(grant -> stage);
        });
        assertThatThrownBy(() -> lock.run(grant -> addRow())).isInstanceOf(LockBusyException.class);
        stage.complete(2);
        assertThat(app.held(key)).isFalse();
    }

    @Test
    void warnsOnceOfASnapshotThatMayBeOlderThanTheLock(CapturedOutput output) {
        service.locked(key, () -> service.locked(key, this::addRow));
        assertThat(output).doesNotContain("may see data");
        transaction().execute(status -> service.locked(key, this::addRow));
        transaction().execute(status -> service.locked(key, this::addRow));
        assertThat(output).containsOnlyOnce("Service.locked may see data from before its lock #{#key}");
    }

    @Test
    void canRefuseASnapshotAndStillAllowReadCommitted() {
        start(WithTransactions.class, "onelock.read-before-lock=fail");
        assertThatThrownBy(() -> transaction().execute(status -> service.locked(key, this::addRow)))
                .isInstanceOf(IllegalStateException.class).hasMessageContaining("REQUIRES_NEW or READ_COMMITTED");
        TransactionTemplate readCommitted = transaction();
        readCommitted.setIsolationLevel(TransactionDefinition.ISOLATION_READ_COMMITTED);
        readCommitted.execute(status -> service.locked(key, this::addRow));
        assertThat(rows.count(key)).isEqualTo(1);
    }
}
