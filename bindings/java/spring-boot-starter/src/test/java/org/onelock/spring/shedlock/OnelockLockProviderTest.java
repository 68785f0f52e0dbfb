package org.onelock.spring.shedlock;

import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import net.javacrumbs.shedlock.core.DefaultLockingTaskExecutor;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.onelock.CancelledException;
import org.onelock.Onelock;
import org.onelock.spring.ListedConfigurations;
import org.onelock.testing.Servers;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.onelock.testing.Wait.eventually;

@ExtendWith(OutputCaptureExtension.class)
class OnelockLockProviderTest {
    private static final Duration HOUR = Duration.ofHours(1);

    private final String url = Servers.privateUrl("redis");
    private final Onelock store = Onelock.open(url);
    private final Onelock otherInstance = Onelock.open(url);
    private final LockProvider provider = new OnelockLockProvider(store);

    private static LockConfiguration report(Duration atMost, Duration atLeast) {
        return new LockConfiguration(Instant.now(), "report", atMost, atLeast);
    }

    @AfterEach
    void closeStores() {
        store.close();
        otherInstance.close();
    }

    @Test
    void lockAtLeastForOutlivesTheHandle(CapturedOutput log) {
        provider.lock(report(HOUR, HOUR)).orElseThrow().unlock();
        store.close();
        assertThat(new OnelockLockProvider(otherInstance).lock(report(HOUR, Duration.ZERO))).isEmpty();
        assertThat(otherInstance.status("report").remaining()).isGreaterThan(Duration.ofMinutes(58));
        assertThat(log).doesNotContain("lockAtLeastFor");
    }

    @Test
    void warnsOnceIfLockAtLeastForEndsWithTheProcess(CapturedOutput log) {
        try (Onelock mariadb = Onelock.open(Servers.privateUrl("mariadb"))) {
            LockProvider nativeLocks = new OnelockLockProvider(mariadb);
            nativeLocks.lock(report(HOUR, HOUR)).orElseThrow().unlock();
            assertThat(nativeLocks.lock(report(HOUR, HOUR))).isEmpty();
            assertThat(log.getAll()).containsOnlyOnce("lockAtLeastFor ends when this process stops");
        }
    }

    @Test
    void anExtensionKeepsTheTokenAndHasItsOwnLimit() {
        SimpleLock lock = provider.lock(report(HOUR, Duration.ZERO)).orElseThrow();
        long token = otherInstance.status("report").token();
        lock = lock.extend(HOUR, Duration.ZERO).orElseThrow();
        assertThat(otherInstance.status("report").token()).isEqualTo(token);
        lock.extend(Duration.ofMillis(50), Duration.ZERO).orElseThrow();
        eventually(() -> !otherInstance.status("report").held());
    }

    @Test
    void aBrokenLockIsNotExtended() {
        SimpleLock lock = provider.lock(report(HOUR, Duration.ZERO)).orElseThrow();
        otherInstance.breakLock("report");
        assertThat(lock.extend(HOUR, Duration.ZERO)).isEmpty();
        assertThat(provider.lock(report(HOUR, Duration.ZERO))).isPresent();
    }

    @Test
    void aLossIsLoggedAndDoesNotHideTheTasksException(CapturedOutput log) {
        Runnable task = () -> {
            otherInstance.breakLock("report");
            throw new ArithmeticException();
        };
        assertThatThrownBy(
                () -> new DefaultLockingTaskExecutor(provider).executeWithLock(task, report(HOUR, Duration.ZERO)))
                .isInstanceOf(ArithmeticException.class);
        assertThat(log).contains("The task report lost its lock");
    }

    @Test
    void aFailureOfTheStoreIsNotTakenForBusy() {
        store.close();
        assertThatThrownBy(() -> provider.lock(report(HOUR, Duration.ZERO))).isInstanceOf(LockException.class)
                .hasMessageContaining("report").hasCauseInstanceOf(CancelledException.class);
    }

    @Test
    void refusesALockWithNoTime() {
        assertThatIllegalArgumentException().isThrownBy(() -> provider.lock(report(Duration.ZERO, Duration.ZERO)))
                .withMessage("lockAtMostFor of report must be more than 0");
    }

    @Test
    void isConfiguredOnlyWithShedLockAndNoOtherProvider() {
        ApplicationContextRunner runner = new ApplicationContextRunner().withBean(Onelock.class, () -> store)
                .withConfiguration(ListedConfigurations.matching("OnelockShedLock"));
        runner.run(context -> assertThat(context).hasSingleBean(OnelockLockProvider.class));
        runner.withBean(LockProvider.class, () -> configuration -> Optional.empty())
                .run(context -> assertThat(context).doesNotHaveBean(OnelockLockProvider.class));
        runner.withClassLoader(new FilteredClassLoader("net.javacrumbs"))
                .run(context -> assertThat(context).doesNotHaveBean(OnelockLockProvider.class));
    }
}
