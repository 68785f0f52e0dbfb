package org.onelock.spring;

import java.lang.reflect.Method;
import java.util.Arrays;
import org.springframework.beans.factory.BeanFactoryUtils;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.core.Ordered;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.interceptor.BeanFactoryTransactionAttributeSourceAdvisor;
import org.springframework.transaction.interceptor.TransactionAttribute;
import org.springframework.transaction.interceptor.TransactionAttributeSource;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;

/** Questions about transactions that also have an answer if spring-tx is absent. */
final class Transactions {
    static final boolean PRESENT = ClassUtils.isPresent(
            "org.springframework.transaction.TransactionExecution", Transactions.class.getClassLoader());

    private Transactions() {
    }

    /** Whether this thread has a transaction that will still report its end. */
    static boolean isActive() {
        return PRESENT && TransactionSynchronizationManager.isActualTransactionActive()
                && TransactionSynchronizationManager.isSynchronizationActive();
    }

    /** Whether this thread's transaction has committed or rolled back, and is running its callbacks. */
    static boolean isFinished() {
        return PRESENT && FinishedTransactions.includeCurrent();
    }

    /** The order of the advice for {@code @Transactional}. */
    static int adviceOrder(ListableBeanFactory beans) {
        int order = Ordered.LOWEST_PRECEDENCE;
        if (PRESENT) {
            for (BeanFactoryTransactionAttributeSourceAdvisor advisor : BeanFactoryUtils.beansOfTypeIncludingAncestors(
                    beans, BeanFactoryTransactionAttributeSourceAdvisor.class, false, false).values()) {
                order = Math.min(order, advisor.getOrder());
            }
        }
        return order;
    }

    /** Whether the method's own propagation suspends a caller's transaction. */
    static boolean isSuspendedBy(Method method, Class<?> type, ListableBeanFactory beans) {
        return hasPropagation(method, type, beans,
                TransactionDefinition.PROPAGATION_REQUIRES_NEW, TransactionDefinition.PROPAGATION_NOT_SUPPORTED);
    }

    /** Whether the method needs a transaction, and uses a caller's if there is one. */
    static boolean isJoinedBy(Method method, Class<?> type, ListableBeanFactory beans) {
        return hasPropagation(method, type, beans, TransactionDefinition.PROPAGATION_REQUIRED,
                TransactionDefinition.PROPAGATION_MANDATORY, TransactionDefinition.PROPAGATION_NESTED);
    }

    private static boolean hasPropagation(Method method, Class<?> type, ListableBeanFactory beans, int... anyOf) {
        TransactionAttributeSource source =
                PRESENT ? beans.getBeanProvider(TransactionAttributeSource.class, false).getIfUnique() : null;
        TransactionAttribute attribute = source == null ? null : source.getTransactionAttribute(method, type);
        return attribute != null && Arrays.stream(anyOf).boxed().toList().contains(attribute.getPropagationBehavior());
    }
}
