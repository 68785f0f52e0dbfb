package org.onelock.spring;

import com.zaxxer.hikari.HikariDataSource;
import javax.sql.DataSource;
import org.onelock.testing.Servers;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;

/** MariaDB, with one table of text, and a transaction manager. */
@Configuration(proxyBeanMethods = false)
class Database {
    @Bean
    HikariDataSource dataSource() {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl(Servers.jdbcUrl("mariadb"));
        pool.setMinimumIdle(1);
        return pool;
    }

    @Bean
    DataSourceTransactionManager transactionManager(DataSource dataSource) {
        return new DataSourceTransactionManager(dataSource);
    }

    @Bean
    Rows rows(DataSource dataSource) {
        return new Rows(new JdbcTemplate(dataSource));
    }

    record Rows(JdbcTemplate jdbc) {
        Rows {
            jdbc.execute("CREATE TABLE IF NOT EXISTS spring_rows (name VARCHAR(100)) ENGINE=InnoDB");
        }

        int add(String name) {
            jdbc.update("INSERT INTO spring_rows VALUES (?)", name);
            return count(name);
        }

        int count(String name) {
            return jdbc.queryForObject("SELECT COUNT(*) FROM spring_rows WHERE name = ?", Integer.class, name);
        }
    }
}
