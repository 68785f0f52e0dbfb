package org.onelock.spring.shedlock;

import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.test.support.AbstractExtensibleLockProviderIntegrationTest;
import org.junit.jupiter.api.AfterEach;
import org.onelock.Onelock;
import org.onelock.testing.Servers;
import static org.assertj.core.api.Assertions.assertThat;
import static org.onelock.testing.Wait.eventually;

/** ShedLock's own tests for a provider, on Redis or on the store that -Donelock.test.shedlock.store names. */
class ShedLockProviderSuiteTest extends AbstractExtensibleLockProviderIntegrationTest {
    private final String url = Servers.privateUrl(System.getProperty("onelock.test.shedlock.store", "redis"));
    private final Onelock store = Onelock.open(url);
    private final Onelock otherInstance = url.startsWith("memory:") ? store : Onelock.open(url);
    private final OnelockLockProvider provider = new OnelockLockProvider(store);

    @AfterEach
    void closeStores() {
        store.close();
        otherInstance.close();
    }

    @Override
    protected ExtensibleLockProvider getLockProvider() {
        return provider;
    }

    /** The release of a lock that has expired is sent in the background. The limit is far below the lease. */
    @Override
    protected void assertUnlocked(String name) {
        long began = System.nanoTime();
        eventually(() -> !otherInstance.status(name).held());
        assertThat(System.nanoTime() - began).isLessThan(5_000_000_000L);
    }

    @Override
    protected void assertLocked(String name) {
        assertThat(otherInstance.status(name).held()).isTrue();
    }
}
