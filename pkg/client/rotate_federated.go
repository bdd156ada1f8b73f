package client

import (
	"context"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// checkSameSignIn is for the key of a plugin or OpenID user. Its successor gets the role or claims of the session that
// makes it, and one person can sign in with several. Only the key's secret shows which policies the key itself has.
func (c *Client) checkSameSignIn(ctx context.Context, old iam.ServiceAccount, oldSecret string) error {
	if !SignsInByToken(old.ParentUser) || c.SignsAs(ctx, old.AccessKey) {
		return nil
	}
	caller, err := c.identity(ctx)
	if err != nil || caller.User != old.ParentUser || caller.Type == iam.TypeUser {
		return err
	}
	if oldSecret == "" {
		return iam.Errorf(iam.Conflict, "a successor gets the rights of this sign-in, "+
			"and only the secret of %s shows whether it has the same", old.AccessKey).
			WithHint("Write the successor to the file that holds the key, or create a new key.")
	}
	var ofCaller, ofKey policy.Document
	err = parallel.All(
		func() (err error) { _, ofCaller, err = c.ownAccount(ctx); return err },
		func() (err error) { _, ofKey, err = c.As(old.AccessKey, oldSecret).ownAccount(ctx); return err },
	)
	if err != nil || policy.Equal(&ofCaller, &ofKey) {
		return err
	}
	return iam.Errorf(iam.Conflict,
		"%s was made in a sign-in with other policies, and a successor would get those of this one", old.AccessKey).
		WithHint("Sign in as when the key was made, or create a new key.")
}

// checkMayShortenOwn foresees that the old key could not be given its grace period, which would leave both working.
// A federated person can make and remove keys without any admin right, but needs one to edit them.
func (c *Client) checkMayShortenOwn(
	ctx context.Context, server *backend.Server, old iam.ServiceAccount, grace time.Duration,
) error {
	endsInTime := old.Expiration != nil && time.Until(*old.Expiration) <= grace
	if grace == 0 || endsInTime || !LooksFederated(old.ParentUser) {
		return nil
	}
	const action = "admin:UpdateServiceAccount"
	own := Access{Credential: iam.Credential{Type: iam.TypeUser, User: old.ParentUser}}
	if err := c.fetchMergedPolicy(ctx, iam.User{}, "", &own); err != nil || own.Unsettled != "" {
		return err
	}
	if iam.Decide(server, own.State, own.Credential, iam.Request{Action: action, Self: true}).Possible() {
		return nil
	}
	return iam.Errorf(iam.AccessDenied, "a grace period for %s needs %s, which the caller lacks", old.AccessKey, action).
		WithHint("A grace of 0 removes the old key at once, and needs no such right.")
}
