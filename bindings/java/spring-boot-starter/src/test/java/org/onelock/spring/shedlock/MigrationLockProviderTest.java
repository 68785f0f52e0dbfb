package org.onelock.spring.shedlock;

import java.time.Duration;
import java.time.Instant;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.onelock.Onelock;
import org.onelock.testing.Servers;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

class MigrationLockProviderTest {
    private static final Duration HOUR = Duration.ofHours(1);
    private static final LockConfiguration REPORT = new LockConfiguration(Instant.now(), "report", HOUR, Duration.ZERO);

    private final Onelock oldStore = Onelock.open(Servers.privateUrl("redis"));
    private final Onelock newStore = Onelock.open(Servers.privateUrl("redis"));
    private final LockProvider oldProvider = new OnelockLockProvider(oldStore);
    private final LockProvider newProvider = new OnelockLockProvider(newStore);
    private final LockProvider both = new MigrationLockProvider(oldProvider, newProvider);

    @AfterEach
    void closeStores() {
        oldStore.close();
        newStore.close();
    }

    private void assertBothAreFree() {
        assertThat(oldStore.status("report").held()).isFalse();
        assertThat(newStore.status("report").held()).isFalse();
    }

    @Test
    void excludesBothProvidersAlsoAfterAnExtension() {
        SimpleLock lock = both.lock(REPORT).orElseThrow().extend(HOUR, Duration.ZERO).orElseThrow();
        assertThat(oldProvider.lock(REPORT)).isEmpty();
        assertThat(newProvider.lock(REPORT)).isEmpty();
        lock.unlock();
        assertBothAreFree();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void isExcludedByEitherProvider(boolean old) {
        SimpleLock lock = (old ? oldProvider : newProvider).lock(REPORT).orElseThrow();
        assertThat(both.lock(REPORT)).isEmpty();
        lock.unlock();
        assertBothAreFree();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aRefusedExtensionLeavesNothingHeld(boolean old) {
        SimpleLock lock = both.lock(REPORT).orElseThrow();
        (old ? oldStore : newStore).breakLock("report");
        assertThat(lock.extend(HOUR, Duration.ZERO)).isEmpty();
        assertBothAreFree();
    }

    @Test
    void aFailureOfTheNewProviderReleasesTheOldLock() {
        newStore.close();
        assertThatThrownBy(() -> both.lock(REPORT)).isInstanceOf(LockException.class);
        assertThat(oldStore.status("report").held()).isFalse();
    }

    @Test
    void canBeUnlockedAfterAnExtensionThrew() {
        LockProvider notExtensible = configuration -> newProvider.lock(configuration).map(lock -> lock::unlock);
        SimpleLock lock = new MigrationLockProvider(oldProvider, notExtensible).lock(REPORT).orElseThrow();
        assertThatThrownBy(() -> lock.extend(HOUR, Duration.ZERO)).isInstanceOf(UnsupportedOperationException.class);
        lock.unlock();
        assertBothAreFree();
    }
}
