package org.onelock.spring;

import java.lang.reflect.Method;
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
        TransactionAttributeSource source =
                PRESENT ? beans.getBeanProvider(TransactionAttributeSource.class, false).getIfUnique() : null;
        TransactionAttribute attribute = source == null ? null : source.getTransactionAttribute(method, type);
        return attribute != null
                && (attribute.getPropagationBehavior() == TransactionDefinition.PROPAGATION_REQUIRES_NEW
                        || attribute.getPropagationBehavior() == TransactionDefinition.PROPAGATION_NOT_SUPPORTED);
    }
}
