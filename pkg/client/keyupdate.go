package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// KeyUpdate says what to change about a key. The zero value changes nothing.
type KeyUpdate struct {
	Status            iam.Status
	SecretKey         string
	Name, Description *string
	// Policy replaces the key's own policy. InheritPolicy drops it, and so gives the key all of its parent's rights.
	Policy        *policy.Document
	InheritPolicy bool
	// PolicyAsWritten says that Policy is meant for this server. Otherwise it may not undo a translation, as in PutPolicy.
	PolicyAsWritten bool
	// Expiration moves the expiry. NeverExpire removes it.
	Expiration  *time.Time
	NeverExpire bool
}

const (
	inheritPolicy = `{}`
	// keepPolicy makes MinIO leave the policy as it is. It also protects a key made with {"Statement":[]},
	// which can do nothing although MinIO reports that it inherits.
	keepPolicy = `{"Version":"` + policy.Version + `","Statement":[]}`
)

// UpdateServiceAccount changes a key and returns it as it then is.
//
// MinIO drops a key's policy on any edit that does not repeat it, which gives the key all of its parent's rights.
// So the policy is read, sent again and read back.
//
// If the key is an onboarded application's current one, an earlier expiry also shortens its renewals.
func (c *Client) UpdateServiceAccount(
	ctx context.Context,
	accessKey string,
	update KeyUpdate,
) (key iam.ServiceAccount, changed bool, err error) {
	if update.Expiration != nil {
		var end func()
		ctx, end = c.BeginKeyUpdate(ctx, accessKey)
		defer end()
		if update, err = c.withShorterRenewal(ctx, accessKey, update); err != nil {
			return key, false, err
		}
	}
	sent, err := c.SendKeyUpdate(ctx, accessKey, update)
	if err != nil {
		return key, false, err
	}
	key, err = sent.Confirm(ctx)
	return key, sent.Changed, err
}

// BeginKeyUpdate is BeginReads for a caller who has reads of its own to make before it changes a key.
// It starts those that the change needs.
func (c *Client) BeginKeyUpdate(ctx context.Context, accessKey string) (reading context.Context, end func()) {
	ctx, end = c.BeginReads(ctx)
	c.readEarly(ctx, wire.Route(wire.GetAccount), nil)
	c.readEarly(ctx, wire.Route(wire.GetServiceAccount), byAccessKey(accessKey))
	return ctx, end
}

// SentKeyUpdate is an update that the server has accepted.
type SentKeyUpdate struct {
	// Key is the key as it should be.
	Key     iam.ServiceAccount
	Changed bool
	// readBack is nil if the update needs no check.
	readBack func(ctx context.Context) (iam.ServiceAccount, error)
}

// Confirm returns the key as it is, and fails unless that is as it should be.
func (s SentKeyUpdate) Confirm(ctx context.Context) (iam.ServiceAccount, error) {
	if s.readBack == nil {
		return s.Key, nil
	}
	return s.readBack(ctx)
}

// SendKeyUpdate is the first half of UpdateServiceAccount, for a caller who has other reads to send beside the second.
// It must call Confirm. It sends exactly this update, and so leaves an onboarded key's renewals as they are.
func (c *Client) SendKeyUpdate(
	ctx context.Context, accessKey string, update KeyUpdate,
) (sent SentKeyUpdate, err error) {
	var server *backend.Server
	var newPolicy json.RawMessage
	var info wire.KeyInfo
	err = checkAhead(ctx, c, func(ctx context.Context) (err error) {
		if server, err = c.traits(ctx); err != nil {
			return err
		}
		return parallel.All(
			func() (err error) { newPolicy, err = c.encodeKeyPolicy(ctx, update.Policy); return err },
			func() error { return update.check(server) },
			func() (err error) { info, err = c.keyInfo(ctx, accessKey); return err },
			func() error {
				if update.mayWiden() && server.Keys.NarrowedCallerMayWiden {
					_, _ = c.identity(ctx) // checkEditWithinCaller asks again, and reports a failure.
				}
				return nil
			},
		)
	})
	if err != nil {
		return sent, err
	}
	current, err := keyFrom(accessKey, info)
	if err != nil {
		return sent, err
	}
	if standsForRevokedSession(current) {
		return sent, errRevokedSession(accessKey)
	}
	wanted := update.appliedTo(current)
	if update.SecretKey == "" && !update.InheritPolicy && sameKey(server, current, wanted) {
		return SentKeyUpdate{Key: current}, nil
	}
	if err := iam.CheckKeyEdit(server, current, wanted); err != nil {
		return sent, err
	}
	if err := c.checkEditWithinCaller(ctx, KeyRevision{current, wanted}, update); err != nil {
		return sent, err
	}
	if update.Policy != nil && !update.PolicyAsWritten {
		if err := c.checkKeepsTranslation(ctx, translate.KindKey, accessKey, current.Policy, update.Policy); err != nil {
			return sent, err
		}
	}

	sent = SentKeyUpdate{Key: wanted}
	sent.Changed = update.SecretKey != "" || !sameKey(server, current, wanted)
	if !sent.Changed {
		// What is left is to make a key inherit that is said to inherit already.
		masked, err := c.maskedPolicy(ctx, accessKey, current.ParentUser)
		sent.Changed = masked != nil || err != nil
	}

	request := update.request(newPolicy)
	switch {
	case request.NewPolicy == nil && server.Keys.UpdateDropsPolicy && current.ImpliedPolicy:
		request.NewPolicy = json.RawMessage(keepPolicy)
	case request.NewPolicy == nil && server.Keys.UpdateDropsPolicy:
		request.NewPolicy = json.RawMessage(info.Policy)
	}
	if sameTime(current.Expiration, wanted.Expiration) {
		request.NewExpiration = nil
	}
	if err := send(ctx, c, wire.UpdateServiceAccount, byAccessKey(accessKey), request); err != nil {
		if server.Keys.OnlyOwnerMayEdit && errors.Is(err, iam.AccessDenied) {
			err = iam.AsError(err).
				WithHint("RustFS lets only root and %s, with admin:UpdateServiceAccount, edit this key; "+
					"1.0.0-beta.8 not even root. Another administrator can remove it: %s",
					current.ParentUser, shell.CommandOn("service-account remove", accessKey))
		}
		return SentKeyUpdate{}, err
	}
	if update == (KeyUpdate{Status: update.Status}) && !server.Keys.UpdateDropsPolicy {
		// The status is all that the request holds, and all that this server changes.
		return sent, nil
	}
	sent.readBack = func(ctx context.Context) (iam.ServiceAccount, error) {
		return c.confirmUpdate(ctx, server, wanted, update)
	}
	return sent, nil
}

// mayWiden reports whether the update could give the caller more rights, or for longer. A new secret hands it the key.
func (u KeyUpdate) mayWiden() bool {
	return u.Policy != nil || u.InheritPolicy || u.SecretKey != "" ||
		u.Status == iam.Enabled || u.Expiration != nil || u.NeverExpire
}

// request encodes the update for the wire, given its Policy in encoded form.
func (u KeyUpdate) request(newPolicy json.RawMessage) wire.UpdateKeyRequest {
	request := wire.UpdateKeyRequest{
		NewPolicy:      newPolicy,
		NewSecretKey:   u.SecretKey,
		NewName:        u.Name,
		NewDescription: u.Description,
	}
	if u.InheritPolicy {
		request.NewPolicy = json.RawMessage(inheritPolicy)
	}
	if u.Status != "" {
		request.NewStatus = wire.KeyStatusOf(u.Status)
	}
	if u.Expiration != nil || u.NeverExpire {
		request.NewExpiration = cmp.Or(wire.Expiry(u.Expiration), new(wire.Never()))
	}
	return request
}

// confirmUpdate reads the key back, and switches it off if the server left it with other rights than were asked for.
func (c *Client) confirmUpdate(
	ctx context.Context,
	server *backend.Server,
	wanted iam.ServiceAccount,
	update KeyUpdate,
) (iam.ServiceAccount, error) {
	stored, err := c.describedKey(ctx, wanted.AccessKey)
	if errors.Is(err, iam.ErrRefused) && c.SignsAs(ctx, wanted.AccessKey) &&
		(update.SecretKey != "" || update.Status == iam.Disabled) {
		return wanted, nil // The key has just locked itself out.
	}
	switch {
	case err != nil:
		return wanted, iam.Errorf(
			iam.AsError(err).Code,
			"the key %s was updated, but could not be read back: %w",
			wanted.AccessKey,
			err,
		)
	case !policy.EqualOn(server, stored.Policy, wanted.Policy):
		outcome := "so it is now disabled"
		off := wire.UpdateKeyRequest{NewStatus: wire.KeyOff, NewPolicy: json.RawMessage(keepPolicy)}
		if err := send(ctx, c, wire.UpdateServiceAccount, byAccessKey(wanted.AccessKey), off); err != nil {
			outcome = "and could not be disabled: " + err.Error()
		}
		return stored, iam.Errorf(iam.Failed, "after the update the key %s does not have the policy that it should, %s",
			wanted.AccessKey, outcome).
			WithHint("Look at it with: %s", shell.CommandOn("service-account info", wanted.AccessKey))
	case !sameKey(server, stored, wanted):
		return stored, iam.Errorf(iam.Failed, "the server accepted the update of %s, but did not apply all of it",
			wanted.AccessKey).
			WithHint("Look at it with: %s", shell.CommandOn("service-account info", wanted.AccessKey))
	}
	return stored, nil
}

// SignsAs reports whether the client signs its requests with this access key.
func (c *Client) SignsAs(ctx context.Context, accessKey string) bool {
	credentials, err := c.credentials(ctx)
	return err == nil && credentials.AccessKeyID == accessKey
}

func (u KeyUpdate) check(server *backend.Server) error {
	if u.Policy != nil && u.InheritPolicy || u.Expiration != nil && u.NeverExpire {
		return iam.Errorf(iam.InvalidInput, "the update both sets and removes the policy or the expiry")
	}
	labels := u.appliedTo(iam.ServiceAccount{})
	err := cmp.Or(
		iam.NamesOn(server).CheckKeyLabels(labels.Name, labels.Description),
		iam.CheckExpiration(server, u.Expiration, time.Now()),
	)
	if u.Status != "" {
		err = cmp.Or(err, u.Status.Check())
	}
	if u.SecretKey != "" {
		err = cmp.Or(err, iam.CheckKeySecret(u.SecretKey))
	}
	return err
}

func (u KeyUpdate) appliedTo(key iam.ServiceAccount) iam.ServiceAccount {
	key.Status = cmp.Or(u.Status, key.Status)
	key.Name = *cmp.Or(u.Name, &key.Name)
	key.Description = *cmp.Or(u.Description, &key.Description)
	if u.Policy != nil || u.InheritPolicy {
		key.Policy, key.ImpliedPolicy = u.Policy, u.InheritPolicy
	}
	if u.Expiration != nil || u.NeverExpire {
		key.Expiration = wire.Expiry(u.Expiration)
	}
	return key
}

func sameKey(server *backend.Server, a, b iam.ServiceAccount) bool {
	return a.Status == b.Status && a.Name == b.Name && a.Description == b.Description &&
		sameTime(a.Expiration, b.Expiration) && policy.EqualOn(server, a.Policy, b.Policy)
}

func sameTime(a, b *time.Time) bool {
	return a == nil && b == nil || a != nil && b != nil && a.Equal(*b)
}
