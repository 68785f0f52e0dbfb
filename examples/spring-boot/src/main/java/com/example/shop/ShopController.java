package com.example.shop;

import org.onelock.LockBusyException;
import org.onelock.LockLostException;
import org.onelock.StoreUnavailableException;
import org.springframework.http.HttpStatus;
import org.springframework.http.ProblemDetail;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
class ShopController {
    private final Teams teams;
    private final Loans loans;
    private final Accounts accounts;

    ShopController(Teams teams, Loans loans, Accounts accounts) {
        this.teams = teams;
        this.loans = loans;
        this.accounts = accounts;
    }

    @PostMapping("/teams/{team}/members")
    void join(@PathVariable long team, @RequestParam long user) {
        teams.join(user, team);
    }

    @PostMapping("/loans")
    Loans.Application submit(@RequestParam long member, @RequestParam long amount) {
        return loans.submit(member, amount);
    }

    @PostMapping("/accounts")
    Accounts.Account register(@RequestParam String email) {
        return accounts.register(email);
    }

    @ExceptionHandler
    ProblemDetail refused(RefusedException refusal) {
        return ProblemDetail.forStatusAndDetail(HttpStatus.CONFLICT, refusal.getMessage());
    }

    @ExceptionHandler({LockBusyException.class, LockLostException.class, StoreUnavailableException.class})
    ProblemDetail tryAgain() {
        return ProblemDetail.forStatusAndDetail(HttpStatus.SERVICE_UNAVAILABLE, "try again");
    }
}
