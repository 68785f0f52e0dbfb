package org.onelock.spring.integration;

import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.Lock;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.onelock.KeyStatus;
import org.onelock.LockLostException;
import org.onelock.Onelock;
import org.onelock.spring.ListedConfigurations;
import org.onelock.testing.Servers;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.integration.leader.Context;
import org.springframework.integration.leader.DefaultCandidate;
import org.springframework.integration.support.leader.LockRegistryLeaderInitiator;
import org.springframework.integration.support.locks.DefaultLockRegistry;
import org.springframework.integration.support.locks.LockRegistry;
import org.springframework.integration.util.CheckedRunnable;
import org.springframework.util.ClassUtils;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.onelock.testing.Wait.eventually;

/** LockRegistry is a raw type on Spring Integration 7. */
@SuppressWarnings({"rawtypes", "unchecked"})
class OnelockLockRegistryTest {
    private static final String DISTRIBUTED_LOCK = "org.springframework.integration.support.locks.DistributedLock";

    private final String url = Servers.privateUrl("redis") + "ttl=2s";
    private final Onelock store = Onelock.open(url);
    private final Onelock otherStore = Onelock.open(url);
    private final LockRegistry registry = new OnelockLockRegistry(store);
    private final LockRegistry otherRegistry = new OnelockLockRegistry(otherStore);
    private final List<String> changes = new CopyOnWriteArrayList<>();
    private final ApplicationContextRunner runner = new ApplicationContextRunner().withBean(Onelock.class, () -> store)
            .withConfiguration(ListedConfigurations.matching("OnelockIntegration"));

    @AfterEach
    void closeStores() {
        store.close();
        otherStore.close();
    }

    @Test
    void aLockIsReentrantAndExcludesOtherThreadsAndInstances() {
        registry.obtain("order").lock();
        assertThat(registry.obtain("order").tryLock()).isTrue();
        registry.obtain("order").unlock();
        assertThat(CompletableFuture.supplyAsync(registry.obtain("order")::tryLock).join()).isFalse();
        CheckedRunnable<RuntimeException> work = () -> changes.add("ran");
        assertThatThrownBy(() -> otherRegistry.executeLocked("order", Duration.ofMillis(20), work))
                .isInstanceOf(TimeoutException.class);
        assertThat(changes).isEmpty();
        registry.obtain("order").unlock();
        assertThat(otherRegistry.obtain("order").tryLock()).isTrue();
    }

    @Test
    void reentryAfterALossFailsUntilTheUnlock() {
        Lock lock = registry.obtain("order");
        lock.lock();
        otherStore.breakLock("order");
        eventually(() -> isLost(lock));
        assertThatThrownBy(lock::unlock).isInstanceOf(LockLostException.class);
        assertThat(lock.tryLock()).isTrue();
    }

    private static boolean isLost(Lock held) {
        try {
            assertThat(held.tryLock()).isTrue();
        } catch (LockLostException lost) {
            return true;
        }
        try {
            held.unlock();
            return false;
        } catch (LockLostException lostSinceReentry) {
            return false;
        }
    }

    @Test
    void refusesAKeyThatIsNotAString() {
        assertThatIllegalArgumentException().isThrownBy(() -> registry.obtain(42L))
                .withMessage("the lock's key must be a String, not a java.lang.Long");
    }

    @Test
    void theOtherCandidateLeadsAfterABreakAndTheFirstAgainLater() throws Exception {
        LockRegistryLeaderInitiator first = candidate("first", registry);
        LockRegistryLeaderInitiator second = candidate("second", otherRegistry);
        try {
            first.start();
            eventually(() -> changes.contains("first leads"));
            second.start();
            eventually(() -> store.status("leader").waiterCount() > 0);
            assertThat(changes).containsExactly("first leads");

            otherStore.breakLock("leader");
            eventually(() -> changes.size() >= 3);
            assertThat(changes).containsExactlyInAnyOrder("first leads", "first stops", "second leads");
            assertThat(first.getContext().isLeader()).isFalse();
            assertThat(second.getContext().isLeader()).isTrue();

            second.stop();
            eventually(() -> changes.size() >= 5);
            assertThat(changes.subList(3, 5)).containsExactlyInAnyOrder("second stops", "first leads");
            assertThat(first.getContext().isLeader()).isTrue();
        } finally {
            first.destroy();
            second.destroy();
        }
    }

    private LockRegistryLeaderInitiator candidate(String name, LockRegistry locks) {
        LockRegistryLeaderInitiator initiator =
                new LockRegistryLeaderInitiator(locks, new DefaultCandidate(name, "leader") {
                    @Override
                    public void onGranted(Context context) {
                        changes.add(name + " leads");
                    }

                    @Override
                    public void onRevoked(Context context) {
                        changes.add(name + " stops");
                    }
                });
        initiator.setHeartBeatMillis(100);
        return initiator;
    }

    private static Class<?> distributedLockType() {
        assumeTrue(ClassUtils.isPresent(DISTRIBUTED_LOCK, null), "needs Spring Integration 7");
        return ClassUtils.resolveClassName(DISTRIBUTED_LOCK, null);
    }

    @Test
    void aDistributedLockEndsAfterItsTimeToLive() throws Exception {
        Class<?> type = distributedLockType();
        Lock lock = registry.obtain("order");
        type.getMethod("lock", Duration.class).invoke(lock, Duration.ofMillis(100));
        assertThat(type.getMethod("tryLock", Duration.class, Duration.class)
                .invoke(otherRegistry.obtain("order"), Duration.ofSeconds(30), Duration.ofMillis(100))).isEqualTo(true);
        assertThatThrownBy(lock::unlock).isInstanceOf(LockLostException.class);
        eventually(lock::tryLock);
    }

    /** The bean's source is compiled here, because version 6 would refuse its type arguments. */
    @Test
    void isInjectedWithAnyTypeArgument(@TempDir Path directory) throws Exception {
        distributedLockType();
        Path source = Files.writeString(directory.resolve("Service.java"), """
                import java.util.concurrent.locks.Lock;
                import org.springframework.integration.support.locks.*;

                public class Service {
                    public Service(LockRegistry<?> any, LockRegistry<Lock> plain, LockRegistry<DistributedLock> timed)
                            throws InterruptedException {
                        any.executeLocked("any", () -> plain.obtain("plain").lock());
                        timed.obtain("timed").lock(java.time.Duration.ofMinutes(1));
                    }
                }
                """);
        assertThat(ToolProvider.getSystemJavaCompiler().run(null, null, null, "-proc:none", source.toString()))
                .isZero();
        try (URLClassLoader loader = new URLClassLoader(new URL[] {directory.toUri().toURL()})) {
            runner.withBean(loader.loadClass("Service")).run(context -> {
                assertThat(context).hasNotFailed();
                assertThat(otherStore.list("")).extracting(KeyStatus::key).containsExactly("plain", "timed");
            });
        }
    }

    @Test
    void isConfiguredOnlyWithSpringIntegrationAndNoOtherRegistry() {
        runner.run(context -> assertThat(context).hasSingleBean(OnelockLockRegistry.class));
        runner.withBean(DefaultLockRegistry.class, DefaultLockRegistry::new)
                .run(context -> assertThat(context).doesNotHaveBean(OnelockLockRegistry.class));
        runner.withClassLoader(new FilteredClassLoader("org.springframework.integration"))
                .run(context -> assertThat(context).doesNotHaveBean(OnelockLockRegistry.class));
    }
}
