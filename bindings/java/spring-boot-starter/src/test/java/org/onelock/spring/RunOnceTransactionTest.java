package org.onelock.spring;

import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.onelock.LockBusyException;
import org.onelock.LockLostException;
import org.onelock.OutcomeUnknownException;
import org.springframework.transaction.TransactionException;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.UnexpectedRollbackException;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

class RunOnceTransactionTest extends TransactionTestBase {
    private void assertRecorded() {
        assertThat(app.held(key)).isFalse();
        assertThat(service.once(key, () -> -1)).isEqualTo(1);
        assertThat(rows.count(key)).isEqualTo(1);
    }

    private void assertNotRecorded() {
        assertThat(app.held(key)).isFalse();
        assertThat(rows.count(key)).isZero();
        assertThat(service.once(key, () -> -1)).isEqualTo(-1);
    }

    @Test
    void recordsAfterTheMethodsCommit() {
        service.once(key, this::addRow);
        assertRecorded();
    }

    @Test
    void doesNotRecordAMethodThatReturnsAfterItsRollback() {
        assertThat(service.once(key, this::addRowAndSetRollbackOnly)).isEqualTo(1);
        assertNotRecorded();
    }

    @Test
    void aDuplicateWaitsForTheCallersCommit() {
        CompletableFuture<Integer> duplicate = transaction().execute(status -> {
            service.once(key, this::addRow);
            RunOnceRequest<Integer> now = app.get(Locks.class).runOnce(key, Integer.class).waitFor(Duration.ZERO);
            assertThatThrownBy(App.inThread(() -> now.call(grant -> -1))::join)
                    .hasCauseInstanceOf(LockBusyException.class);
            return App.inThread(() -> service.once(key, () -> -1));
        });
        assertThat(duplicate.join()).isEqualTo(1);
        assertThat(rows.count(key)).isEqualTo(1);
    }

    @Test
    void doesNotRecordIfTheCallerRollsBack() {
        transaction().executeWithoutResult(status -> {
            app.get(Locks.class).runOnce(key, Integer.class).call(grant -> addRow());
            status.setRollbackOnly();
        });
        assertThat(app.get(Reports.class).all).containsExactly("ran lambda FAILED");
        assertNotRecorded();
    }

    @Test
    void aDuplicateInTheSameTransactionGetsTheResultAtOnce() {
        transaction().executeWithoutResult(status -> {
            service.once(key, this::addRow);
            assertThat(service.once(key, this::addRow)).isEqualTo(1);
            assertThatThrownBy(() -> service.onceNew(key, this::addRow)).hasMessageContaining("has not committed");
        });
        assertRecorded();
    }

    @Test
    void requiresNewIsRecordedEvenIfTheCallerRollsBack() {
        transaction().executeWithoutResult(status -> {
            service.onceNew(key, this::addRow);
            status.setRollbackOnly();
        });
        assertRecorded();
    }

    @Test
    void aRollbackToASavepointUndoesOnlyTheLaterRuns() {
        transaction().executeWithoutResult(status -> {
            service.once(key + "-earlier", () -> 5);
            transaction(Propagation.NESTED).executeWithoutResult(nested -> {
                service.once(key, this::addRow);
                nested.setRollbackOnly();
            });
            service.onceNested(key, this::addRowAndSetRollbackOnly);
        });
        assertNotRecorded();
        assertThat(service.once(key + "-earlier", () -> -1)).isEqualTo(5);
    }

    @Test
    void anotherTransactionsRollbackDoesNotUndoTheRun() {
        transaction().execute(status -> service.once(key, () -> {
            transaction(Propagation.REQUIRES_NEW).executeWithoutResult(TransactionStatus::setRollbackOnly);
            return addRow();
        }));
        assertRecorded();
    }

    @Test
    void aLossRollsBackTheMethodsTransactionAndTheCallers() {
        assertThatThrownBy(() -> service.once(key, this::addRowAndLoseLock)).isInstanceOf(LockLostException.class);
        assertThatThrownBy(() -> transaction().executeWithoutResult(status -> {
            service.once(key, this::addRow);
            breakLock();
        })).isInstanceOf(LockLostException.class);
        assertNotRecorded();
    }

    @Test
    void atMostOnceDoesNotRunAgainAfterACommitWithNoAnswer() {
        assertThatThrownBy(() -> service.atMostOnce(key, () -> {
            addRow();
            assertThatThrownBy(() -> rows.jdbc().execute("KILL CONNECTION_ID()")).hasMessageContaining("killed");
            return 1;
        })).isInstanceOf(TransactionException.class);
        assertThatThrownBy(() -> service.atMostOnce(key, this::addRow)).isInstanceOf(OutcomeUnknownException.class);
    }

    @Test
    void atMostOnceDoesNotRunAgainAfterACallersRollback() {
        transaction().executeWithoutResult(status -> {
            service.atMostOnce(key, this::addRow);
            status.setRollbackOnly();
        });
        assertThatThrownBy(() -> service.atMostOnce(key, this::addRow)).isInstanceOf(OutcomeUnknownException.class);
    }

    private void assertUnknown() {
        assertThatThrownBy(() -> service.atMostOnce(key, this::addRow)).isInstanceOf(OutcomeUnknownException.class);
    }

    private static int fail() {
        throw new IllegalArgumentException("failed");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void atMostOnceDoesNotRunAgainAfterASynchronizationFails(boolean beforeCommit) {
        assertThatThrownBy(() -> service.atMostOnce(key, () -> {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCommit(boolean readOnly) {
                    if (beforeCommit) {
                        fail();
                    }
                }

                @Override
                public void afterCommit() {
                    fail();
                }
            });
            return addRow();
        })).hasMessage("failed");
        assertUnknown();
    }

    @Test
    void atMostOnceDoesNotRunAgainAfterAnUnexpectedRollback() {
        assertThatThrownBy(() -> service.atMostOnce(key, () -> {
            transaction().executeWithoutResult(TransactionStatus::setRollbackOnly);
            return addRow();
        })).isInstanceOf(UnexpectedRollbackException.class);
        assertUnknown();
    }

    @Test
    void atMostOnceRunsAgainAfterTheMethodThrows() {
        assertThatThrownBy(() -> service.atMostOnce(key, () -> service.locked(key + "-lock", () -> 1)
                + service.atMostOnce(key + "-inner", () -> 1) + fail())).hasMessage("failed");
        assertThat(service.atMostOnce(key, this::addRow)).isEqualTo(1);
    }

    @Test
    void atMostOnceDoesNotRunAgainAfterAFailureOnAnInterruptedThread() {
        assertThatThrownBy(() -> app.get(Locks.class).runOnce(key).atMostOnce().run(grant -> {
            Thread.currentThread().interrupt();
            fail();
        })).hasMessage("failed");
        assertThat(Thread.interrupted()).isTrue();
        assertUnknown();
    }

    @Test
    void atMostOnceIsNotRetriedInTheTransactionAfterAWrappedInterrupt() {
        transaction().executeWithoutResult(status -> {
            assertThatThrownBy(() -> app.get(Locks.class).runOnce(key).atMostOnce().run(grant -> {
                throw new IOException(new IllegalStateException(new InterruptedException()));
            })).isInstanceOf(IOException.class);
            assertUnknown();
        });
        assertUnknown();
    }

    private void addRowAndThrow() {
        assertThatThrownBy(() -> service.onceChecked(key, this::addRow)).isInstanceOf(IOException.class);
    }

    @Test
    void aCallersTransactionKeepsTheKeyOfAMethodThatThrew() {
        CompletableFuture<Integer> duplicate = transaction().execute(status -> {
            addRowAndThrow();
            assertThat(app.held(key)).isTrue();
            assertThatThrownBy(() -> service.onceNew(key, this::addRow)).hasMessageContaining("has not committed");
            return App.inThread(() -> service.once(key, () -> rows.count(key)));
        });
        assertThat(duplicate.join()).isEqualTo(1);
    }

    @Test
    void aRetryInTheSameTransactionRunsBeforeAnyDuplicate() {
        CompletableFuture<Integer> duplicate = transaction().execute(status -> {
            addRowAndThrow();
            CompletableFuture<Integer> waiting = App.inThread(() -> service.once(key, () -> -1));
            addRowAndThrow();
            assertThat(service.once(key, () -> {
                assertThatThrownBy(() -> service.onceOnly(key, () -> -1)).hasMessageContaining("its own caller");
                return addRow();
            })).isEqualTo(3);
            assertThat(service.once(key, () -> -1)).isEqualTo(3);
            return waiting;
        });
        assertThat(duplicate.join()).isEqualTo(3);
        assertThat(Flow.exists()).isFalse();
    }

    @Test
    void aMethodWithoutATransactionIsDoneWhenItReturns() {
        service.onceOnly(key, () -> {
            int count = transaction().execute(status -> addRow());
            assertThatThrownBy(() -> transaction().execute(status -> fail())).hasMessage("failed");
            return count;
        });
        assertRecorded();
    }

    @Test
    void canRefuseToRunInASnapshotAndStillAnswerADuplicate() {
        start(WithTransactions.class, "onelock.read-before-lock=fail");
        assertThatThrownBy(() -> transaction().execute(status -> service.atMostOnce(key, this::addRow)))
                .isInstanceOf(IllegalStateException.class).hasMessageContaining("may see data from before its lock");
        assertThat(service.atMostOnce(key, this::addRow)).isEqualTo(1);
        assertThat(transaction().<Integer>execute(status -> service.atMostOnce(key, this::addRow))).isEqualTo(1);
    }
}
