package org.onelock.spring.metrics;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;

/** Forwards connections to a test's server, and can cut them. */
final class TcpProxy implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
    private final List<Socket> sockets = new ArrayList<>();
    private final URI server;
    private boolean connected = true;

    private interface Transfer {
        void run() throws IOException;
    }

    TcpProxy(String serverUrl) throws IOException {
        server = URI.create(serverUrl);
        start(listener, () -> {
            while (!listener.isClosed()) {
                forward(listener.accept());
            }
        });
    }

    String url() {
        return server.toString().replace(":" + server.getPort(), ":" + listener.getLocalPort());
    }

    synchronized void setConnected(boolean value) throws IOException {
        connected = value;
        for (Socket socket : sockets) {
            socket.close();
        }
        sockets.clear();
    }

    private synchronized void forward(Socket client) throws IOException {
        if (!connected) {
            client.close();
            return;
        }
        Socket upstream = new Socket(server.getHost(), server.getPort());
        sockets.addAll(List.of(client, upstream));
        start(upstream, () -> client.getInputStream().transferTo(upstream.getOutputStream()));
        start(client, () -> upstream.getInputStream().transferTo(client.getOutputStream()));
    }

    private static void start(AutoCloseable closedAtEnd, Transfer transfer) {
        Thread thread = new Thread(() -> {
            try (closedAtEnd) {
                transfer.run();
            } catch (Exception closed) {
                // Closing a socket is how a transfer is stopped.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public void close() throws IOException {
        listener.close();
        setConnected(false);
    }
}
