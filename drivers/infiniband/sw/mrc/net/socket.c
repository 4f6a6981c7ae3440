// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Holds our UDP ports. The hook takes packets before UDP sees them, so a
 * program that had bound the port would lose datagrams. These sockets receive
 * nothing for us: they only make such a bind fail.
 */

#include <net/sock.h>

#include "net/netif.h"

/* Shared by all that use one port in one namespace. */
struct mrc_socket {
	struct list_head node;
	struct net *net;	/* not counted, by us or by a kernel socket */
	struct socket *sock;	/* NULL for RoCE's port */
	unsigned int users;
	u16 port;
};

/* Covers the list, and each socket's users. Taken after addresses_mutex. */
static DEFINE_MUTEX(mrc_sockets_mutex);
static LIST_HEAD(mrc_sockets);

/* On all addresses, of both families and in every VRF. */
static int mrc_socket_bind(struct mrc_socket *socket)
{
	struct sockaddr_in6 any6 = { .sin6_family = AF_INET6, .sin6_port = htons(socket->port) };
	struct sockaddr_in any4 = { .sin_family = AF_INET, .sin_port = htons(socket->port) };
	bool ipv6 = ipv6_mod_enabled();
	int err;

	err = sock_create_kern(socket->net, ipv6 ? AF_INET6 : AF_INET, SOCK_DGRAM, IPPROTO_UDP,
			       &socket->sock);
	/* Its two words for a lack of memory. */
	if (err)
		return err == -ENFILE || err == -ENOBUFS ? -ENOMEM : err;

	socket->sock->sk->sk_ipv6only = false;
	/* Nobody reads the datagrams that are not MRC, so UDP should drop and count them. */
	sock_set_rcvbuf(socket->sock->sk, 0);
	err = kernel_bind(socket->sock, ipv6 ? (void *)&any6 : (void *)&any4,
			  ipv6 ? sizeof(any6) : sizeof(any4));
	if (err)
		sock_release(socket->sock);
	return err;
}

struct mrc_socket *mrc_socket_get(struct net *net, u16 port)
{
	struct mrc_socket *socket;
	int err;

	guard(mutex)(&mrc_sockets_mutex);
	list_for_each_entry(socket, &mrc_sockets, node) {
		if (net_eq(socket->net, net) && socket->port == port) {
			socket->users++;
			return socket;
		}
	}

	socket = kzalloc(sizeof(*socket), GFP_KERNEL);
	if (!socket)
		return ERR_PTR(-ENOMEM);
	socket->net = net;
	socket->port = port;
	socket->users = 1;
	err = mrc_udp_port_is_shared(port) ? 0 : mrc_socket_bind(socket);
	if (err) {
		kfree(socket);
		return ERR_PTR(err);
	}
	list_add(&socket->node, &mrc_sockets);
	return socket;
}

void mrc_socket_put(struct mrc_socket *socket)
{
	if (!socket)
		return;

	guard(mutex)(&mrc_sockets_mutex);
	if (--socket->users)
		return;
	list_del(&socket->node);
	if (socket->sock)
		sock_release(socket->sock);
	kfree(socket);
}
