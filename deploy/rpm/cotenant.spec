# The files are finished: rpmbuild must not strip them or recompress them.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none

Name: cotenant
Version: @VERSION@
Release: 1
Summary: Node daemon that protects Kubernetes pods from Hadoop YARN
License: @LICENSE@
Group: System/Daemons
Packager: The cotenant project <cotenant@packages.invalid>
# The bundled libraries are private, so they must not satisfy other packages.
AutoReqProv: no
Requires: libc.so.6(GLIBC_@GLIBC@)(64bit)

%description
It gives YARN the CPU, memory and disk that pods are not using, takes them
back in milliseconds, and tells the ResourceManager what the node can offer.

It is installed in the mode observe, in which it changes nothing.

%post
if [ "$1" = 1 ]; then /usr/lib/cotenant/setup enable; fi
/usr/lib/cotenant/setup restart

%preun
# In an upgrade, the new package has already restarted the daemon.
if [ "$1" = 0 ]; then
  /usr/lib/cotenant/setup disable
  /usr/lib/cotenant/setup restore
fi

%postun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then systemctl daemon-reload || true; fi

%files
%dir /etc/cotenant
%config(noreplace,missingok) /etc/cotenant/config.yaml
@PATHS@

%changelog
* @DATE@ The cotenant project <cotenant@packages.invalid> - @VERSION@-1
- Release @VERSION@.
