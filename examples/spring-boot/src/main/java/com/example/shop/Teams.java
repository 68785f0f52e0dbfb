package com.example.shop;

import java.util.List;
import org.onelock.spring.WithLock;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Teams {
    static final int TEAM_SIZE = 4;
    static final int TEAMS_PER_USER = 5;

    private final JdbcClient database;

    Teams(JdbcClient database) {
        this.database = database;
    }

    /** Each limit needs its own key. Requests for other users and other teams do not wait. */
    @Transactional
    @WithLock(value = {"user:#{#userId}", "team:#{#teamId}"}, maxHold = "20s")
    public void join(long userId, long teamId) {
        List<Long> members = database.sql("SELECT user_id FROM membership WHERE team_id = ?")
                .param(teamId).query(Long.class).list();
        if (members.contains(userId)) {
            return;
        }
        if (members.size() >= TEAM_SIZE) {
            throw new RefusedException("the team is full");
        }
        int teams = database.sql("SELECT COUNT(*) FROM membership WHERE user_id = ?")
                .param(userId).query(Integer.class).single();
        if (teams >= TEAMS_PER_USER) {
            throw new RefusedException("the user is already in " + TEAMS_PER_USER + " teams");
        }
        database.sql("INSERT INTO membership (team_id, user_id) VALUES (?, ?)").params(teamId, userId).update();
    }
}
