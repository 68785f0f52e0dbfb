package org.onelock.spring;

import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Recognizes the types of libraries that may be absent. */
final class Classes {
    private Classes() {
    }

    /** Whether the type, a superclass or an interface has one of the names. */
    static boolean isSubtypeOfAny(@Nullable Class<?> type, Set<String> names) {
        if (type == null) {
            return false;
        }
        for (Class<?> implemented : type.getInterfaces()) {
            if (isSubtypeOfAny(implemented, names)) {
                return true;
            }
        }
        return names.contains(type.getName()) || isSubtypeOfAny(type.getSuperclass(), names);
    }
}
