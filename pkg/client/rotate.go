package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rcadm/rcadm/internal/keyid"
	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/renewal"
	"github.com/rcadm/rcadm/internal/retry"
	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/internal/timespec"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Rotation says how to replace a key.
type Rotation struct {
	// Grace is how long the old key lives on, at most. Zero removes it.
	Grace time.Duration
	// Expiration and NeverExpire set the successor's expiry. Without either it is the old key's.
	Expiration  *time.Time
	NeverExpire bool
	// Policy, unless nil, narrows the successor in place of the old key's policy.
	Policy *policy.Document
	// PolicyAsWritten is as in KeyUpdate.
	PolicyAsWritten bool
	// OldSecret is the old key's secret. Only a plugin or OpenID user needs it, to prove that the rights stay the same.
	OldSecret string
	// Prepare, unless nil, is given both keys before the successor is sent. If it fails, nothing changes.
	Prepare func(old, successor iam.ServiceAccount) error
	// Save must put the successor's secret somewhere safe. The old key is not touched until it has.
	Save func(successor iam.ServiceAccount) error
}

// RotateServiceAccount makes a successor with the key's parent, policy, name and description, checks that it signs in,
// saves it, and only then shortens the old key's life. Whatever fails, the old key keeps working.
// It returns when the old key ends, or nil if it was removed.
func (c *Client) RotateServiceAccount(
	ctx context.Context,
	accessKey string,
	rotation Rotation,
) (oldEnds *time.Time, err error) {
	ctx, end := c.BeginRotation(ctx, accessKey)
	defer end()
	old, err := c.describedKey(ctx, accessKey)
	if err != nil {
		return nil, err
	}
	successor := old
	if successor.LDAP, err = c.signInOfKey(ctx, old); err != nil {
		return nil, err
	}
	if rotation.Policy != nil {
		if _, err := c.encodeKeyPolicy(ctx, rotation.Policy); err != nil {
			return nil, err
		}
		successor.Policy, successor.ImpliedPolicy = rotation.Policy.Canonical(), false
	}
	if rotation.Policy != nil && !rotation.PolicyAsWritten {
		if err := c.checkKeepsTranslation(ctx, translate.KindKey, accessKey, old.Policy, rotation.Policy); err != nil {
			return nil, err
		}
	}
	// The key may have been replaced before. A caller who may not list the others can only assume that it was not.
	beside, err := c.ServiceAccountSummaries(ctx, old.ParentUser)
	if unlessDenied(err) != nil {
		return nil, err
	}
	successor.AccessKey = keyid.Of(old.AccessKey).LatestAmong(beside.Keys).Rotate()
	successor.SecretKey = iam.NewSecret()
	if rotation.Expiration != nil || rotation.NeverExpire {
		successor.Expiration = rotation.Expiration
	}
	// Onboarding must not renew a key that is given a shorter life for the longer one.
	given, isShorter := renewal.Shorter(old.Description, rotation.Expiration)
	if isShorter {
		successor.Description = renewal.Record(old.Description, given)
	}
	if err := c.checkRotation(ctx, old, successor, rotation.Grace); err != nil {
		return nil, err
	}
	if err := c.checkSameSignIn(ctx, old, rotation.OldSecret); err != nil {
		return nil, err
	}

	inherited := rotation.Expiration == nil && successor.Expiration != nil
	if inherited && !successor.Expiration.After(time.Now().Add(rotation.Grace)) {
		return nil, iam.Errorf(iam.InvalidInput,
			"the key %s ends at %s, within the grace period, and its successor would end with it; "+
				"it may have been rotated already", accessKey, old.Expiration.Format(time.RFC3339)).
			WithHint("To go on, give the successor an expiry.").
			WithRemedy(iam.RemedySuccessorExpiry, "")
	}

	if rotation.Prepare != nil {
		if err := rotation.Prepare(old, successor); err != nil {
			return nil, err
		}
	}

	// From here an interruption would strand a key, so the few steps that remain run to their end.
	ctx = context.WithoutCancel(ctx)
	if err = c.Writer().PutServiceAccount(ctx, successor); err != nil && !errors.Is(err, iam.ErrUnreachable) {
		return nil, err
	}
	// An edit begins by reading its key. Retiring the old one shares the read that goes beside the sign-in.
	ctx, endRetirement := c.BeginReads(ctx)
	defer endRetirement()
	if err == nil {
		err = parallel.All(
			func() error { return c.AwaitSignIn(ctx, successor.AccessKey, successor.SecretKey) },
			func() error { return c.checkStillRotatable(ctx, old) },
		)
	}
	if err == nil {
		err = rotation.Save(successor)
	}
	if err != nil {
		if removal := c.RemoveServiceAccount(ctx, successor.AccessKey); removal != nil &&
			!errors.Is(removal, iam.ErrNotFound) {
			return nil, iam.Errorf(iam.AsError(err).Code,
				"%s is unchanged, but its successor could be neither saved nor removed: %w", accessKey, err).
				WithHint("Remove the successor.").
				WithRemedy(iam.RemedyRemoveStrayKey, successor.AccessKey)
		}
		return nil, fmt.Errorf("%s is unchanged and has no successor: %w", accessKey, err)
	}

	if oldEnds, err = c.Writer().RetireServiceAccount(ctx, old, rotation.Grace); err != nil {
		return oldEnds, iam.Errorf(iam.AsError(err).Code,
			"the successor %s is saved and works, but %s still has its old expiry: %w", successor.AccessKey, accessKey,
			err).
			WithHint("Once nothing uses it: %s", shell.CommandOn("service-account remove", accessKey))
	}
	return oldEnds, nil
}

// checkStillRotatable fails if the successor would undo what somebody has just done to the old key.
func (c *Client) checkStillRotatable(ctx context.Context, old iam.ServiceAccount) error {
	latest, err := c.describedKey(ctx, old.AccessKey)
	if err != nil {
		return err
	}
	if latest.Status != old.Status || !policy.Equal(latest.Policy, old.Policy) ||
		expiresAfter(old.Expiration, latest.Expiration) {
		return iam.Errorf(iam.Conflict, "somebody else has just edited its status, policy or expiry")
	}
	return nil
}

// BeginRotation is BeginReads for a caller who looks at a key before RotateServiceAccount. It starts all the reads
// that the rotation needs.
func (c *Client) BeginRotation(ctx context.Context, accessKey string) (reading context.Context, end func()) {
	ctx, endOfKey := c.BeginKeyUpdate(ctx, accessKey)
	// A key has the parent of its predecessors, so their rotations tell what to read before the key does.
	ofParent, endOfParent := c.BeginReads(ctx, "parent", keyid.Of(accessKey).Lineage)
	c.ReadEarly(ctx, func() {
		old, err := c.describedKey(ctx, accessKey)
		if err != nil {
			return
		}
		if old.ImpliedPolicy {
			c.expectMaskedPolicy(ofParent, old.ParentUser)
		}
		c.ReadEarly(ofParent, func() { _, _ = c.ServiceAccountSummaries(ofParent, old.ParentUser) })
		_, _ = c.describedUser(ofParent, old.ParentUser)
	})
	c.ReadEarly(ctx, func() { _, _ = c.BucketsThatBindKeys(ctx) })
	return ctx, func() {
		endOfParent()
		endOfKey()
	}
}

func (c *Client) checkRotation(ctx context.Context, old, successor iam.ServiceAccount, grace time.Duration) error {
	server, err := c.traits(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	if old.Status != iam.Enabled {
		return iam.Errorf(iam.Conflict, "the key %s is disabled, and a successor would bring its access back",
			old.AccessKey).
			WithHint("Enable it first, or create a new key.")
	}
	if err := iam.CheckExpiration(server, successor.Expiration, now); err != nil {
		return iam.Errorf(iam.InvalidInput, "the successor cannot be made: %w", err).
			WithHint("Give it another expiry.").
			WithRemedy(iam.RemedySuccessorExpiry, "")
	}
	if grace != 0 {
		if err := iam.CheckExpiration(server, timespec.Expiry{After: &grace}.Time(now), now); err != nil {
			return iam.Errorf(iam.InvalidInput, "the grace period does not suit this server: %w", err).
				WithHint("A grace of 0 removes the old key at once.")
		}
	}
	if err := c.checkWithinCaller(ctx, successor); err != nil {
		return err
	}
	if err := c.checkEscapesNoDeny(ctx, server, old, successor.AccessKey); err != nil {
		return err
	}
	if successor.ImpliedPolicy {
		if err := c.checkReallyInherits(ctx, old); err != nil {
			return err
		}
	}
	caller, err := c.identity(ctx)
	if err != nil {
		return err
	}
	if caller.User == old.ParentUser {
		return c.checkMayShortenOwn(ctx, server, old, grace)
	}
	// The real servers would let anyone who may create keys make one for root.
	_, err = c.chooseParent(ctx, old.ParentUser)
	if errors.Is(err, iam.NoSuchUser) {
		return iam.Errorf(
			iam.OutsideScope,
			"the key belongs to %s, which is root or a federated user, so only that identity can rotate it",
			old.ParentUser,
		)
	}
	return err
}

func (c *Client) checkEscapesNoDeny(
	ctx context.Context, server *backend.Server, old iam.ServiceAccount, successor string,
) error {
	buckets, err := c.BucketsThatBindKeys(ctx)
	for _, bucket := range buckets {
		err = cmp.Or(err, bucket.CheckSuccessor(server, old, successor))
	}
	return err
}

func (c *Client) checkReallyInherits(ctx context.Context, key iam.ServiceAccount) error {
	masked, err := c.maskedPolicy(ctx, key.AccessKey, key.ParentUser)
	if masked == nil {
		return err
	}
	return iam.Errorf(iam.Conflict,
		"the policy of the key %s allows nothing, though MinIO says that it inherits, so a successor would do more",
		key.AccessKey).
		WithHint("Give it a policy first.").
		WithRemedy(iam.RemedySetKeyPolicy, key.AccessKey)
}

// RetireServiceAccount ends a key's life after grace, unless it ends sooner, and returns when. Zero removes the key.
func (w Writer) RetireServiceAccount(
	ctx context.Context,
	key iam.ServiceAccount,
	grace time.Duration,
) (*time.Time, error) {
	c := w.client
	if grace == 0 {
		return nil, c.deleteKey(ctx, key.AccessKey)
	}
	shortened := key
	shortened.Expiration = timespec.Expiry{After: &grace}.Time(time.Now())
	if key.Expiration != nil && !key.Expiration.After(*shortened.Expiration) {
		return key.Expiration, nil
	}
	if err := c.Writer().ReviseServiceAccount(ctx, KeyRevision{key, shortened}); err != nil {
		return key.Expiration, err
	}
	return shortened.Expiration, nil
}

// AwaitSignIn is CheckSignIn for a key that was just made, which other nodes of a cluster may not know of yet.
func (c *Client) AwaitSignIn(ctx context.Context, accessKey, secretKey string) error {
	schedule := retry.Schedule{FirstPause: 50 * time.Millisecond, LongestPause: time.Second, Tries: 6}
	notYetKnown := func(err error) bool { return errors.Is(err, iam.UnknownAccessKey) }
	err := schedule.Do(ctx, notYetKnown, func() error { return c.CheckSignIn(ctx, accessKey, secretKey) })
	if err != nil {
		return fmt.Errorf("the new key does not sign in: %w", err)
	}
	return nil
}
