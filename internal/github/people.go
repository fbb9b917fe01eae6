package github

import (
	"context"
	"net/http"
	"net/url"

	"cratequake/internal/fault"
)

// Login is the name of the token's user.
func (c *Client) Login(ctx context.Context) (string, error) {
	if c.token == "" {
		return "", fault.Input("there is no token; set GITHUB_TOKEN to a token of the account that should comment")
	}
	api, err := c.connect(c.web)
	if err != nil {
		return "", err
	}
	name, err := login(ctx, api)
	return name, explain(err)
}

// CheckTeam fails for a team that the token cannot see. Such a team would seem to have no members.
func (c *Client) CheckTeam(ctx context.Context, org, team string) error {
	api, err := c.connect(c.web)
	if err != nil {
		return err
	}
	_, _, err = api.Teams.GetTeamBySlug(ctx, org, team)
	if refusedWith(err, http.StatusNotFound) || refusedWith(err, http.StatusForbidden) {
		return fault.Input("GitHub shows no team %s/%s; check its name, and that GITHUB_TOKEN is a member's and has `read:org`", org, team)
	}
	return explain(err)
}

// IsMember tells whether someone is in a team or in one below it. An invitation does not count.
func (c *Client) IsMember(ctx context.Context, org, team, login string) (bool, error) {
	api, err := c.connect(c.web)
	if err != nil {
		return false, err
	}
	membership, _, err := api.Teams.GetTeamMembershipBySlug(ctx, org, team, url.PathEscape(login))
	if refusedWith(err, http.StatusNotFound) {
		return false, nil
	}
	return membership.GetState() == "active", explain(err)
}
