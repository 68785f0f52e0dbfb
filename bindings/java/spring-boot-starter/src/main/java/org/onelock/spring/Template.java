package org.onelock.spring;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.expression.EvaluationException;
import org.springframework.expression.Expression;
import org.springframework.expression.ParseException;
import org.springframework.expression.ParserContext;
import org.springframework.expression.common.CompositeStringExpression;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.standard.SpelExpressionParser;

/** An annotation's text with expressions. It is parsed and checked once, and filled in for each call. */
final class Template {
    private static final SpelExpressionParser PARSER = new SpelExpressionParser();

    /** Literal text, or the source of an expression with the function that evaluates it. */
    private record Part(String text, @Nullable Function<Object[], @Nullable Object> value) {
    }

    private final String text;
    private final List<Part> parts = new ArrayList<>();

    Template(String text, Parameters parameters, Expressions expressions) {
        this.text = text;
        Expression whole = parse(text);
        for (Expression part : whole instanceof CompositeStringExpression composite ? composite.getExpressions()
                : new Expression[] {whole}) {
            if (part instanceof SpelExpression expression) {
                parts.add(new Part(part.getExpressionString(), expressions.prepare(expression, parameters)));
            } else {
                ExpressionCheck.checkLiteral(part.getExpressionString(), parameters);
                parts.add(new Part(part.getExpressionString(), null));
            }
        }
    }

    private static Expression parse(String text) {
        if (text.isBlank()) {
            throw new IllegalArgumentException("a key is empty");
        }
        try {
            return PARSER.parseExpression(text, ParserContext.TEMPLATE_EXPRESSION);
        } catch (ParseException failure) {
            throw new IllegalArgumentException("\"" + text + "\" cannot be parsed: " + failure.getSimpleMessage());
        }
    }

    /** Adds one key, or one for each element if a value is a collection or an array. */
    void addKeys(Object[] arguments, List<String> keys) {
        StringBuilder key = new StringBuilder();
        List<String> elements = null;
        String beforeElement = "";
        for (Part part : parts) {
            Object value = evaluate(part, arguments);
            Collection<?> several = KeyValues.elements(value);
            if (several == null) {
                key.append(toText(part, value));
            } else if (elements == null) {
                elements = several.stream().map(element -> toText(part, element)).toList();
                beforeElement = key.toString();
                key.setLength(0);
            } else {
                throw refusal(part, "is a second collection: a key may have one", null);
            }
        }
        if (elements == null) {
            keys.add(key.toString());
            return;
        }
        for (String element : elements) {
            keys.add(beforeElement + element + key);
        }
    }

    /** For an annotation that has exactly one key. */
    String key(Object[] arguments) {
        StringBuilder key = new StringBuilder();
        for (Part part : parts) {
            key.append(toText(part, evaluate(part, arguments)));
        }
        return key.toString();
    }

    /** Unlike a key, it may have null, empty text and collections. */
    String fingerprint(Object[] arguments) {
        StringBuilder fingerprint = new StringBuilder();
        for (Part part : parts) {
            Object value = evaluate(part, arguments);
            try {
                fingerprint.append(KeyValues.stableText(value));
            } catch (IllegalArgumentException refused) {
                throw refusal(part, refused.getMessage(), null);
            }
        }
        return fingerprint.toString();
    }

    private @Nullable Object evaluate(Part part, Object[] arguments) {
        try {
            Object value = part.value() == null ? part.text() : part.value().apply(arguments);
            return value instanceof Optional<?> optional ? optional.orElse(null) : value;
        } catch (EvaluationException failure) {
            throw refusal(part, "cannot be evaluated: " + failure.getSimpleMessage(), failure);
        }
    }

    private String toText(Part part, @Nullable Object value) {
        try {
            return KeyValues.keyText(value);
        } catch (IllegalArgumentException refused) {
            throw refusal(part, refused.getMessage(), null);
        }
    }

    private IllegalArgumentException refusal(Part part, String reason, @Nullable Throwable cause) {
        return new IllegalArgumentException("in \"" + text + "\", the value of " + part.text() + " " + reason, cause);
    }
}
