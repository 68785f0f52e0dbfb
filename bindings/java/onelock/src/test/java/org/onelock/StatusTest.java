package org.onelock;

import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.onelock.testing.Wait.eventually;

class StatusTest extends StoreFixture {
    @OnEachStore
    void statusNamesHoldersAndWaiters(String name) {
        Onelock store = open(name);
        assertThat(store.status("team:1").holder()).isNull();
        try (Hold hold = store.lock("team:1").label("first").acquire(); Hold unlisted = store.lock("x").acquire()) {
            CompletableFuture<Hold> waiting = store.lock("team:1").label("second").acquireAsync();
            // A native SQL lock is described once it has lasted a second.
            eventually(() -> !store.status("team:1").holder().label().isEmpty()
                    && !store.status("team:1").waiters().isEmpty());
            KeyStatus status = store.status("team:1");
            assertThat(status.holder().label()).isEqualTo("first");
            assertThat(status.holder().pid()).isEqualTo(ProcessHandle.current().pid());
            assertThat(status.waiters()).extracting(KeyStatus.Claim::label).containsExactly("second");
            waiting.cancel(false);
            if (store.supports(Feature.LISTS)) {
                eventually(() -> store.list("team:").stream().map(KeyStatus::key).toList().equals(List.of("team:1")));
            }
        }
        assertThat(store.breakLock("never held")).isFalse();
        assertThat(store.checkup().excludes()).isNotEmpty();
    }

    @OnEachStore
    void eventsComeInOrderAndAFailingListenerStopsNothing(String name) {
        Onelock store = open(name);
        List<Event> events = new CopyOnWriteArrayList<>();
        store.addListener(event -> {
            if (event.kind() == Event.Kind.BUSY) {
                throw new IllegalStateException("this failure is part of the test");
            }
        });
        store.addListener(events::add);
        Hold hold = store.lock("b", "a").acquire();
        assertThat(isFree(store, "a")).isFalse();
        breakAndTell(store, "a", hold);
        assertThatThrownBy(hold::close).isInstanceOf(LockLostException.class);
        List<Event.Kind> expected = List.of(Event.Kind.GRANTED, Event.Kind.BUSY, Event.Kind.LOST, Event.Kind.RELEASED);
        eventually(() -> events.stream().anyMatch(event -> event.kind() == Event.Kind.RELEASED));
        assertThat(events).extracting(Event::kind).containsSubsequence(expected);
        assertThat(events.get(0).keys()).containsExactly("b", "a");
        assertThat(events.get(0).token()).isEqualTo(hold.token());
        assertThat(events.get(1).status()).isEqualTo(Status.BUSY);
    }

    @Test
    void aServerThatDoesNotAnswerIsAnOutage() throws Exception {
        try (ServerSocket silent = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            Onelock store = openUrl("redis://:secret@127.0.0.1:" + silent.getLocalPort() + "?timeout=100ms");
            List<Event.Kind> kinds = new CopyOnWriteArrayList<>();
            store.addListener(event -> kinds.add(event.kind()));
            assertThatThrownBy(() -> store.lock("k").tryAcquire()).isInstanceOf(StoreUnavailableException.class)
                    .hasMessageContaining("127.0.0.1").hasMessageNotContaining("secret");
            eventually(() -> kinds.contains(Event.Kind.OUTAGE));
            assertThat(store.toString()).doesNotContain("secret");
        }
    }
}
