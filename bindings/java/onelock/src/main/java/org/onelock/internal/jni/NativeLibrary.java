package org.onelock.internal.jni;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Loads the native library: from the jar, or from where the system properties say. */
public final class NativeLibrary {
    static final String JNI_FILE = "libonelock-jni.so";
    private static final String VERSION = "0.2.0";

    // Guarded by the class.
    private static boolean loaded;
    private static @Nullable BundledFiles bundled;

    private NativeLibrary() {
    }

    /** Returns null once the library is ready, or else why it is not. */
    public static synchronized @Nullable String load() {
        if (System.getProperty("onelock.native", "true").equalsIgnoreCase("false")) {
            return "the system property onelock.native is false";
        }
        String installed = System.getProperty("onelock.library.path");
        try {
            if (loaded && bundled != null) {
                // Drivers are loaded when they are first needed, and old temporary files may have been cleaned up.
                // Another class loader may also have named its own directory since.
                useDriversIn(bundled.extract());
            }
            return loaded ? null : installed != null ? loadInstalled(Path.of(installed)) : loadBundled();
        } catch (IOException | UnsatisfiedLinkError failure) {
            return "that cannot be loaded (" + failure + ")" + (installed != null ? ": check onelock.library.path"
                    : ": if the directory is read-only or mounted noexec, name another in the system property "
                            + "onelock.native.tmpdir, or an installed library's in onelock.library.path");
        }
    }

    private static @Nullable String loadInstalled(Path directory) {
        System.load(directory.resolve(JNI_FILE).toAbsolutePath().toString());
        return checkVersion();
    }

    private static @Nullable String loadBundled() throws IOException {
        String platform = System.getProperty("os.name").toLowerCase(Locale.ROOT) + "-"
                + System.getProperty("os.arch").replace("amd64", "x86_64");
        Path parent = Path.of(System.getProperty("onelock.native.tmpdir", System.getProperty("java.io.tmpdir")));
        BundledFiles files = BundledFiles.find(platform, parent.toAbsolutePath());
        if (files == null) {
            return "this jar has none for " + platform;
        }
        Path directory = files.extract();
        // A JVM loads one file into only one class loader, so each gets a copy.
        Path copy = Files.createTempFile(directory, "jni-", ".so");
        try {
            Files.copy(directory.resolve(JNI_FILE), copy, StandardCopyOption.REPLACE_EXISTING);
            System.load(copy.toString());
        } finally {
            Files.deleteIfExists(copy);
        }
        String mismatch = checkVersion();
        if (mismatch == null) {
            bundled = files;
            useDriversIn(directory);
        }
        return mismatch;
    }

    private static void useDriversIn(Path directory) {
        setDriverDirectory(ValueReader.encode(directory.resolve("onelock-" + VERSION).toString()));
    }

    private static @Nullable String checkVersion() {
        String found = new String(version(), StandardCharsets.UTF_8);
        loaded = found.equals(VERSION);
        return loaded ? null : "the one that is loaded has version " + found + ", and this jar " + VERSION;
    }

    private static native byte[] version();

    private static native void setDriverDirectory(byte @Nullable [] path);
}
