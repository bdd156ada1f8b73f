package client

import (
	"context"
	"errors"
	"time"

	"github.com/rcadm/rcadm/internal/keyid"
	"github.com/rcadm/rcadm/pkg/iam"
)

// ExistingServiceAccount returns the key that an earlier CreateServiceAccount(wanted) made, going by its access key,
// or else by its name. A disabled key counts, so that running a script again does not bring its access back.
// So does the successor of a rotated key. Of several, it returns the one that lives longest.
func (c *Client) ExistingServiceAccount(
	ctx context.Context, wanted NewServiceAccount,
) (key iam.ServiceAccount, found bool, err error) {
	if wanted.AccessKey == "" && wanted.Name == "" {
		return key, false, iam.Errorf(iam.InvalidInput, "only a name or an access key tells whether a key exists")
	}
	owned, err := c.ServiceAccounts(ctx, wanted.TargetUser)
	if err != nil {
		return key, false, err
	}
	now := time.Now()
	for _, candidate := range owned.Keys {
		isWanted := candidate.Name == wanted.Name
		if wanted.AccessKey != "" {
			isSuccessor := keyid.Of(candidate.AccessKey).Succeeds(keyid.Of(wanted.AccessKey))
			isWanted = candidate.AccessKey == wanted.AccessKey || isSuccessor
		}
		// A key that has run out is as good as gone, unless it stands in the way of its own access key.
		isGone := HasRunOut(candidate, now) && candidate.AccessKey != wanted.AccessKey
		if isWanted && !isGone && (!found || outlives(candidate, key)) {
			key, found = candidate, true
		}
	}
	return key, found, nil
}

func outlives(a, b iam.ServiceAccount) bool {
	return b.Expiration != nil && (a.Expiration == nil || a.Expiration.After(*b.Expiration))
}

// Works reports whether a key's own status and expiry let it sign in.
func Works(key iam.ServiceAccount, now time.Time) bool {
	return key.Status == iam.Enabled && (key.Expiration == nil || key.Expiration.After(now))
}

// HasRunOut reports whether a key has expired, and nobody had disabled it.
func HasRunOut(key iam.ServiceAccount, now time.Time) bool {
	return key.Status == iam.Enabled && !Works(key, now)
}

// FinishRotation retires a key whose successor is in use. It returns when the key ends, or nil if it is gone.
func (c *Client) FinishRotation(ctx context.Context, oldKey string, grace time.Duration) (*time.Time, error) {
	old, err := c.describedKey(ctx, oldKey)
	if errors.Is(err, iam.NoSuchServiceAccount) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return c.Writer().RetireServiceAccount(ctx, old, grace)
}
