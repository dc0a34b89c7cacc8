tenure_folder(base USES PkgConfig::isal PkgConfig::jansson PkgConfig::msgpack PkgConfig::openssl
                        ${INIH_LIBRARY})
