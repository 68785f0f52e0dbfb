package org.onelock.spring;

import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.context.annotation.ImportCandidates;
import org.springframework.util.ClassUtils;

/** Finds auto-configurations as Spring Boot does, in whichever package its version has them. */
public final class ListedConfigurations {
    private ListedConfigurations() {
    }

    /** Those whose simple name, without "AutoConfiguration", matches the regular expression. */
    public static AutoConfigurations matching(String names) {
        return AutoConfigurations.of(ImportCandidates.load(AutoConfiguration.class, null).getCandidates().stream()
                .filter(name -> name.matches(".*\\.(" + names + ")AutoConfiguration"))
                .map(name -> ClassUtils.resolveClassName(name, null)).toArray(Class<?>[]::new));
    }
}
