package org.onelock.spring;

import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;
import org.springframework.util.ObjectUtils;

/** Turns an expression's value into text. It refuses values that would give equal calls different keys, or one key. */
final class KeyValues {
    /** Object.toString() of a class or an array, which may also be a field in a generated toString(). */
    private static final Pattern IDENTITY =
            Pattern.compile("(\\.[A-Z][\\w$]*;?|\\[[BCDFIJSZ])@[0-9a-f]{1,8}(?![\\w.@-])");
    private static final ClassValue<Boolean> HAS_TO_STRING = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            return !type.isArray() && ClassUtils.getMethod(type, "toString").getDeclaringClass() != Object.class;
        }
    };

    private KeyValues() {
    }

    /** Null unless the value gives several keys. An array of bytes or characters is one value. */
    static @Nullable Collection<?> elements(@Nullable Object value) {
        if (value instanceof Collection<?> collection) {
            return collection;
        }
        boolean several = ObjectUtils.isArray(value) && !(value instanceof byte[]) && !(value instanceof char[]);
        return several ? Arrays.asList(ObjectUtils.toObjectArray(value)) : null;
    }

    /** An exception's message continues "the value of ...". */
    static String keyText(@Nullable Object value) {
        if (value instanceof Long || value instanceof Integer) {
            return value.toString();
        }
        if (value == null) {
            throw new IllegalArgumentException("is null");
        }
        if (!(value instanceof String) && (value instanceof Collection<?> || value instanceof Map<?, ?>)) {
            throw new IllegalArgumentException("is a collection or a map, where one value is needed");
        }
        String text = stableText(value);
        if (text.isEmpty()) {
            throw new IllegalArgumentException("is empty");
        }
        return text;
    }

    /** Text that does not depend on the object's identity. */
    static String stableText(@Nullable Object value) {
        if (value == null || value instanceof String) {
            return String.valueOf(value);
        }
        if (value instanceof Enum<?> constant) {
            return constant.name();
        }
        String text = HAS_TO_STRING.get(value.getClass()) ? value.toString() : null;
        if (text == null || text.indexOf('@') >= 0 && IDENTITY.matcher(text).find()) {
            throw new IllegalArgumentException("is a " + value.getClass().getTypeName() + ", whose toString() shows "
                    + "an object's identity, which differs for equal values: use a property, such as its id");
        }
        return text;
    }
}
