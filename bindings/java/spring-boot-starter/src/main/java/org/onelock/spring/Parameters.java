package org.onelock.spring;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.core.DefaultParameterNameDiscoverer;

/** The variables that a method gives its expressions: each parameter's name, and #p0 or #a0 for the first. */
final class Parameters {
    private final Map<String, Integer> indexes = new HashMap<>();
    private final Class<?>[] types;
    private final String @Nullable [] names;

    /** The names are those of the method that has the annotation, which may be an interface's. */
    Parameters(Method annotated, Class<?>[] types) {
        this.types = types;
        this.names = types.length == 0 ? new String[0]
                : new DefaultParameterNameDiscoverer().getParameterNames(annotated);
        for (int i = 0; i < types.length; i++) {
            indexes.putIfAbsent("p" + i, i);
            indexes.putIfAbsent("a" + i, i);
            if (names != null) {
                indexes.put(names[i], i);
            }
        }
    }

    boolean has(String name) {
        return indexes.containsKey(name);
    }

    int indexOf(String name) {
        Integer index = indexes.get(name);
        if (index != null) {
            return index;
        }
        if (names == null) {
            throw new IllegalArgumentException("#" + name + " is unknown, because the class has no parameter names: "
                    + "compile it with the flag -parameters, or write #p0 for the first parameter");
        }
        throw new IllegalArgumentException("#" + name + " is not one of the parameters " + Arrays.toString(names));
    }

    Class<?> typeOf(String name) {
        return types[indexOf(name)];
    }
}
