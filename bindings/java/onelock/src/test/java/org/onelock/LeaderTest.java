package org.onelock;

import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import static org.assertj.core.api.Assertions.assertThat;
import static org.onelock.testing.Wait.eventually;

class LeaderTest extends StoreFixture {
    private static final class Candidate implements LeaderListener {
        final BlockingQueue<Object> calls = new LinkedBlockingQueue<>();

        @Override
        public void elected(Grant grant) {
            calls.add(grant);
        }

        @Override
        public void deposed(OnelockException why) {
            calls.add(why);
        }
    }

    @OnEachStore
    void oneLeadsAndAnotherTakesOver(String name) throws Exception {
        Onelock store = open(name);
        Candidate a = new Candidate();
        Candidate b = new Candidate();
        List<KeyStatus> seen = new CopyOnWriteArrayList<>();
        try (BackgroundTask watch = store.watchLeader("leader", seen::add);
                BackgroundTask first = store.campaign("leader", "a", a)) {
            Grant term = (Grant) a.calls.take();
            eventually(() -> seen.stream().anyMatch(KeyStatus::held));
            breakAndTell(store, "leader", term);
            assertThat(a.calls.take()).isInstanceOf(LockLostException.class);
            Grant secondTerm = (Grant) a.calls.take();
            try (BackgroundTask second = contender(store).campaign("leader", "b", b)) {
                awaitWaiters(store, "leader", 1);
                assertThat(b.calls).isEmpty();
                first.close();
                assertThat(a.calls.poll()).isInstanceOf(CancelledException.class);
                assertThat(((Grant) b.calls.take()).token()).isGreaterThan(secondTerm.token());
                eventually(() -> seen.stream().filter(KeyStatus::held).count() >= 2);
            }
        }
        assertThat(isFree(store, "leader")).isTrue();
    }

    @OnEachStore
    void aListenerThatFailsEndsItsCampaign(String name) {
        Onelock store = open(name);
        CompletableFuture<OnelockException> deposed = new CompletableFuture<>();
        BackgroundTask task = store.campaign("leader", "", new LeaderListener() {
            @Override
            public void elected(Grant grant) {
                throw new IllegalStateException("this failure is part of the test");
            }

            @Override
            public void deposed(OnelockException why) {
                deposed.complete(why);
            }
        });
        assertThat(failureOf(task.ended())).isInstanceOf(IllegalStateException.class);
        assertThat(deposed).isCompleted();
        assertThat(isFree(store, "leader")).isTrue();
    }
}
