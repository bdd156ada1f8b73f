package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// NewUser describes a user to add.
type NewUser struct {
	Name string
	// SecretKey is generated when empty. For a user that exists it replaces the old one.
	SecretKey string
	// Policies and Groups must exist. They are added to those that the user has.
	Policies, Groups []string
	// IfNotExists keeps the secret of a user that exists. It is given Policies and Groups only if it looks as an
	// interrupted AddUser leaves one, since otherwise somebody took them away.
	IfNotExists bool
	// WasCompleted is set by a caller who knows that no AddUser of this user was interrupted.
	WasCompleted bool
	// Prepare, unless nil, is given the expected result before a secret is sent. If it fails, nothing changes.
	Prepare func(AddedUser) error
}

// AddedUser is what AddUser did.
type AddedUser struct {
	// User holds SecretKey only if it was generated.
	iam.User
	Created bool `json:"created"`
	Changed bool `json:"changed"`
	// EarlierKeys are the access keys that an import had stored for a new user, and that now have its rights.
	// They stay, since whoever imported them may have meant them to work.
	EarlierKeys []string `json:"earlierKeys,omitempty"`
}

// DescribeEarlierKeys says that a new user has taken over keys such as those of AddedUser.EarlierKeys.
func DescribeEarlierKeys(user string, accessKeys []string) string {
	return fmt.Sprintf("these keys were stored for %s before it existed, and get its rights: %s",
		user, strings.Join(accessKeys, ", "))
}

// AddUser creates a user, or gives one that exists a new secret and keeps its status, policies and keys.
// Without a secret, a user that exists is a conflict.
//
// If a step fails after the user was written, the result comes with the error and has Changed set,
// so that a generated secret is not lost.
func (c *Client) AddUser(ctx context.Context, wanted NewUser) (AddedUser, error) {
	secret := cmp.Or(wanted.SecretKey, iam.NewSecret())
	if err := cmp.Or(iam.CheckUserName(wanted.Name), iam.CheckUserSecret(secret)); err != nil {
		return AddedUser{}, err
	}
	user, exists, err := c.prepareUser(ctx, wanted)
	switch {
	case err != nil:
		return AddedUser{}, err
	case exists && wanted.IfNotExists:
		return c.finishAdding(ctx, user, wanted)
	case exists && wanted.SecretKey == "":
		return AddedUser{}, iam.Errorf(iam.NameTaken, "the user %q exists", wanted.Name).
			WithHint("Give a secret to replace its secret.").
			WithRemedy(iam.RemedyKeepExistingUser, "")
	}

	server, err := c.traits(ctx)
	if err != nil {
		return AddedUser{}, err
	}
	if err := iam.NamesOn(server).CheckUser(wanted.Name); err != nil && !exists {
		return AddedUser{}, err
	}
	added := AddedUser{User: user, Created: !exists, Changed: true}
	if wanted.SecretKey == "" {
		added.SecretKey = secret
	}
	if err := prepare(wanted.Prepare, added); err != nil {
		return AddedUser{}, err
	}
	// An interruption would leave it unknown whether the secret works.
	if err := c.Writer().PutUser(context.WithoutCancel(ctx), wanted.Name, secret, user.Status); err != nil {
		if errors.Is(err, iam.Unreachable) && !exists {
			err = iam.AsError(err).
				WithHint("The user may have been created. If so, run this again with a secret of your own.")
		}
		return AddedUser{}, err
	}
	// Looking for leftover groups and for leftover policies takes the same read of the user.
	ctx, end := c.BeginReads(ctx)
	defer end()
	var leftoversErr error
	var clearing sync.WaitGroup
	if !exists {
		clearing.Go(func() { added.EarlierKeys, leftoversErr = c.clearLeftovers(ctx, server, user, wanted.Groups) })
	}
	err = c.attachAndJoin(ctx, &added, wanted)
	clearing.Wait()
	if err != nil && leftoversErr == nil {
		return added, fmt.Errorf("the user %q was saved, but its policies and groups are incomplete: %w",
			user.Name, err)
	}
	return added, leftoversErr
}

// finishAdding does what is left of an AddUser that was interrupted, and nothing for any other user.
func (c *Client) finishAdding(ctx context.Context, user iam.User, wanted NewUser) (AddedUser, error) {
	found := AddedUser{User: user}
	if unfinished, err := c.looksUnfinished(ctx, user, wanted); !unfinished {
		return found, err
	}
	err := c.attachAndJoin(ctx, &found, wanted)
	found.Changed = err == nil || len(found.Groups) > len(user.Groups)
	return found, err
}

// looksUnfinished reports whether a user is in one of the states that AddUser passes through. No server records why
// a user lacks a policy, but a user that is disabled, has other rights or has been put to use is past those states.
func (c *Client) looksUnfinished(ctx context.Context, user iam.User, wanted NewUser) (bool, error) {
	groups := iam.NameSet(wanted.Groups)
	joinedInOrder := len(user.Groups) <= len(groups) && slices.Equal(user.Groups, groups[:len(user.Groups)])
	lacksSomething := len(wanted.Policies) > 0 || len(user.Groups) < len(groups)
	isBare := user.Status == iam.Enabled && len(user.Policies) == 0 && joinedInOrder
	if wanted.WasCompleted || !isBare || !lacksSomething {
		return false, nil
	}
	var keys wire.KeyList
	var sessions []Session
	var signIn error
	err := parallel.All(
		func() (err error) {
			keys, err = get(ctx, c, wire.ListServiceAccounts, url.Values{"user": {user.Name}})
			return unlessDenied(err)
		},
		func() (err error) {
			sessions, err = c.Sessions(ctx, user.Name)
			return unlessDenied(err)
		},
		func() error {
			if wanted.SecretKey != "" {
				signIn = c.CheckSignIn(ctx, user.Name, wanted.SecretKey)
			}
			return nil
		},
	)
	if err == nil && !errors.Is(signIn, iam.ErrRefused) {
		err = signIn
	}
	return err == nil && signIn == nil && len(keys.Accounts)+len(sessions) == 0, err
}

// prepareUser checks all that AddUser refers to, and returns the user as it is or as it will start.
func (c *Client) prepareUser(ctx context.Context, wanted NewUser) (user iam.User, exists bool, err error) {
	err = parallel.All(
		func() (err error) {
			user, err = c.describedUser(ctx, wanted.Name)
			if err == nil && user.Status == "" {
				return iam.ErrOnlyDirectory("add a user")
			}
			exists = err == nil
			if errors.Is(err, errNotAUser) {
				return errNameOfKey(wanted.Name)
			}
			if errors.Is(err, iam.NoSuchUser) {
				user, err = userFrom(wanted.Name, wire.UserInfo{Status: iam.Enabled}), nil
			}
			return err
		},
		func() error { return c.checkDisplacesNoSession(ctx, wanted.Name) },
		func() error { c.prepareToClearLeftovers(ctx); return nil },
		func() error { return c.checkPoliciesExist(ctx, wanted.Policies) },
		func() error {
			return forEach(ctx, wanted.Groups, func(ctx context.Context, _ int, name string) error {
				_, err := c.localGroup(ctx, name, "add a user")
				return err
			})
		},
	)
	return user, exists, err
}

func errNameOfKey(name string) error {
	return iam.Errorf(iam.NameTaken, "%q is the access key of a service account or session", name)
}

// checkDisplacesNoSession is for RustFS, which calls a session's access key a free name. It asks only about a name of
// the form that RustFS generates, and does not wait to learn which server this is. A caller who may not see sessions
// is not held up.
func (c *Client) checkDisplacesNoSession(ctx context.Context, name string) error {
	isForeign := func(r rune) bool { return (r < 'A' || r > 'Z') && (r < '0' || r > '9') }
	if len(name) != iam.MaxAccessKeyLength || strings.ContainsFunc(name, isForeign) {
		return nil
	}
	if likely := c.likelyTraits(); likely != nil && !likely.Users.MayTakeSessionName {
		return nil
	}
	if _, isLive := c.liveSession(ctx, name); isLive {
		return errNameOfKey(name)
	}
	return nil
}

// attachAndJoin gives a saved user its policies and groups, and records in added those that it got.
func (c *Client) attachAndJoin(ctx context.Context, added *AddedUser, wanted NewUser) error {
	// Groups go first: one may hold a Deny that the policies rely on.
	for _, group := range iam.Without(iam.NameSet(wanted.Groups), added.Groups) {
		if _, err := c.join(ctx, group, []string{added.Name}); err != nil {
			return err
		}
		added.Groups = iam.NameSet(added.Groups, []string{group})
	}
	holder := Holder{User: added.Name}
	var err error
	switch {
	case !added.Created && len(wanted.Policies) > 0:
		_, err = c.AttachPolicies(ctx, holder, wanted.Policies...)
	case len(wanted.Policies) > 0:
		err = c.Writer().PutPolicies(ctx, holder, wanted.Policies)
	case added.Created:
		err = c.dropLeftoverPolicies(ctx, holder)
	}
	if err == nil {
		added.Policies = iam.NameSet(added.Policies, wanted.Policies)
	}
	return err
}
