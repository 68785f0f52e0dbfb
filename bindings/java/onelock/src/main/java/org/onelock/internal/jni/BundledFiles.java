package org.onelock.internal.jni;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The native files in the jar. They are extracted into a directory that is named for the user and their contents, so
 * that restarts and killed processes leave no more copies behind.
 */
final class BundledFiles {
    private final String platform;
    /** A hash of all files, and then "SIZE NAME" for each. */
    private final List<String> index;
    private Path directory;

    private BundledFiles(String platform, List<String> index, Path parent) {
        this.platform = platform;
        this.index = index;
        String user = System.getProperty("user.name").replaceAll("\\W", "_");
        this.directory = parent.resolve("onelock-" + user + "-" + index.get(0));
    }

    /** Null if the jar has no files for the platform. */
    static @Nullable BundledFiles find(String platform, Path parent) throws IOException {
        try (InputStream index = BundledFiles.class.getResourceAsStream(platform + "/index")) {
            return index == null ? null : new BundledFiles(
                    platform, new String(index.readAllBytes(), StandardCharsets.UTF_8).lines().toList(), parent);
        }
    }

    /** Writes the files that are missing or cut short, and returns their directory. */
    Path extract() throws IOException {
        makePrivateDirectory();
        for (String line : index.subList(1, index.size())) {
            String[] sizeAndName = line.split(" ", 2);
            Path file = directory.resolve(sizeAndName[1]);
            if (file.toFile().length() != Long.parseLong(sizeAndName[0])) {
                write(sizeAndName[1], file);
            }
        }
        return directory;
    }

    private void makePrivateDirectory() throws IOException {
        Path parent = Files.createDirectories(directory.getParent());
        try {
            Files.createDirectory(directory,
                    PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        } catch (FileAlreadyExistsException exists) {
            // Code must never be loaded from where another user can write.
            Path fresh = Files.createTempDirectory(parent, "onelock-");
            PosixFileAttributes wanted = Files.readAttributes(fresh, PosixFileAttributes.class);
            PosixFileAttributes found =
                    Files.readAttributes(directory, PosixFileAttributes.class, LinkOption.NOFOLLOW_LINKS);
            if (found.isDirectory() && found.owner().equals(wanted.owner())
                    && found.permissions().equals(wanted.permissions())) {
                Files.delete(fresh);
            } else {
                directory = fresh;
            }
        }
    }

    /** Other processes may extract or load the file at the same time, so it is renamed into place. */
    private void write(String name, Path file) throws IOException {
        Path partial = Files.createTempFile(Files.createDirectories(file.getParent()), "partial-", "");
        try (InputStream contents = BundledFiles.class.getResourceAsStream(platform + "/" + name)) {
            if (contents == null) {
                throw new IOException("the jar lacks " + name);
            }
            Files.copy(contents, partial, StandardCopyOption.REPLACE_EXISTING);
            Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(partial);
        }
    }
}
