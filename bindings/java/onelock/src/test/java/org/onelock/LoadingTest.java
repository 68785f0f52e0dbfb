package org.onelock;

import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.onelock.testing.Servers;
import static org.assertj.core.api.Assertions.assertThat;

/** Each test starts a JVM, because one JVM loads the library once. */
class LoadingTest {
    @TempDir
    Path directory;

    /** Prints, for each URL, that it was locked or why not. */
    public static void main(String[] urls) {
        for (String url : urls) {
            try (Onelock store = Onelock.open(url); Hold hold = store.lock("k").acquire()) {
                System.out.println("locked " + store.name());
            } catch (OnelockException failure) {
                System.out.println(failure.status() + " " + failure.getMessage());
            }
        }
    }

    private String run(String property) throws Exception {
        Process process = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Djava.io.tmpdir=" + directory, property, "-cp", System.getProperty("java.class.path"),
                LoadingTest.class.getName(), "memory://", Servers.privateUrl("redis"))
                .redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(process.waitFor()).as(output).isZero();
        return output;
    }

    @Test
    void filesAreExtractedOnceAndRepaired() throws Exception {
        Path chosen = directory.resolve("a b");
        String property = "-Donelock.native.tmpdir=" + chosen;
        assertThat(run(property)).contains("locked redis");
        Path extracted = chosen.toFile().listFiles()[0].toPath();
        Files.write(extracted.resolve("libonelock.so.0"), new byte[10]);
        assertThat(run(property)).contains("locked redis");
        assertThat(chosen.toFile().list()).hasSize(1);

        Files.setPosixFilePermissions(extracted, PosixFilePermissions.fromString("rwxrwxrwx"));
        Path library = extracted.resolve("libonelock.so.0");
        Files.write(library, new byte[(int) Files.size(library)]);
        assertThat(run(property)).as("a directory that others can write to is not used").contains("locked redis");
    }

    @Test
    void anInstalledLibraryNeedsNoExtraction() throws Exception {
        assertThat(run("-Donelock.library.path=" + System.getProperty("onelock.build") + "/lib"))
                .contains("locked redis");
        assertThat(directory).isEmptyDirectory();
        assertThat(run("-Donelock.library.path=" + directory)).contains("UNSUPPORTED", "check onelock.library.path");
    }

    @Test
    void withoutNativeCodeOnlyMemoryWorksAndOtherStoresSayWhy() throws Exception {
        assertThat(run("-Dos.arch=sparc")).contains("locked memory://", "UNSUPPORTED", "none for linux-sparc");
        assertThat(run("-Donelock.native.tmpdir=" + Files.createFile(directory.resolve("file"))))
                .contains("locked memory://", "UNSUPPORTED", "onelock.native.tmpdir");
    }

    @Test
    void twoClassLoadersCanEachLoadTheLibrary() throws Exception {
        URL classes = Onelock.class.getProtectionDomain().getCodeSource().getLocation();
        String url = Servers.privateUrl("file");
        try (Onelock own = Onelock.open(url); Hold hold = own.lock("k").acquire();
                URLClassLoader loader = new URLClassLoader(new URL[] {classes}, ClassLoader.getPlatformClassLoader())) {
            Class<?> type = loader.loadClass(Onelock.class.getName());
            try (AutoCloseable other = (AutoCloseable) type.getMethod("open", String.class).invoke(null, url)) {
                assertThat(type.getMethod("status", String.class).invoke(other, "k").toString()).contains("held=true");
            }
        }
    }
}
