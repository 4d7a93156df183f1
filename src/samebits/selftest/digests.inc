// Written by `samebits-selftest --print-digests`. docs/guides/install.md says when that is right.
R"table(
exp(a) of real[67]	 float16=0791585445f4 bfloat16=f9c369ff6149 float32=4e6a1673616a float64=82e9b88e15bc
exp(a) of wild[131]	 float16=e61bbf7caba8 bfloat16=2bb6af110918 float32=d7da9d7c2fec float64=d1b31991648f
exp2(a) of real[67]	 float16=07071bed7a9a bfloat16=17a93695d48e float32=a3a1be0f31e3 float64=b7ba134cf69e
exp2(a) of wild[131]	 float16=8901614eb6e1 bfloat16=537fea597c18 float32=16615ee2ac08 float64=bf9b2da4aa84
expm1(a) of real[67]	 float16=b6033b585e33 bfloat16=c8d94233f248 float32=1e006938eeb1 float64=c0a0876f0481
expm1(a) of wild[131]	 float16=f98f00668752 bfloat16=7406a64365bd float32=cab93a9d8c1d float64=1c86b30aedc1
sin(a) of real[67]	 float16=837751b2333a bfloat16=f1bf78b911bd float32=09a87cc4710d float64=ec350e3a8c76
sin(a) of wild[131]	 float16=9f0ce801f412 bfloat16=017201756bd6 float32=45a3c77384db float64=bebeee855d6a
cos(a) of real[67]	 float16=b0417e63e87c bfloat16=2193ba0102b6 float32=0c47298793ca float64=7deb9b5848be
cos(a) of wild[131]	 float16=87b1b5a29d9e bfloat16=1158ca210d0d float32=5b9cc6ca8403 float64=f9ddd2227c4d
tan(a) of real[67]	 float16=e95a0f4016f8 bfloat16=d3268a0997d7 float32=da037105d667 float64=8c597e93a7c1
tan(a) of wild[131]	 float16=a6de62a9d3fb bfloat16=bfcfd528f112 float32=2029ec578e67 float64=51c8167e143b
atan(a) of real[67]	 float16=0880feb5499a bfloat16=a801a4624639 float32=714fd6d4c761 float64=230ac963905d
atan(a) of wild[131]	 float16=36a9462fc0e0 bfloat16=c9e696fc7698 float32=2477f4a017f5 float64=50b4edc994f3
sinh(a) of real[67]	 float16=1c391fecfa9b bfloat16=ca4f28c4a0c9 float32=1e8838622408 float64=e0e9035d7ba9
sinh(a) of wild[131]	 float16=606987060b81 bfloat16=befcf650088b float32=eb6f38a5e64a float64=17b6a2d577ef
cosh(a) of real[67]	 float16=419dc1bc77fd bfloat16=154a6a279f3b float32=dbdc4a606bfe float64=d8305b1b17b0
cosh(a) of wild[131]	 float16=5973e8563e08 bfloat16=901a61623d34 float32=ae38e978eafe float64=db63f3a384f2
tanh(a) of real[67]	 float16=0925f89a31e5 bfloat16=819ddc549a6e float32=be8bc3a666ed float64=05c78d0451ce
tanh(a) of wild[131]	 float16=17d179a6851d bfloat16=a69df2afc941 float32=54231acdfbde float64=eb819077acde
asinh(a) of real[67]	 float16=8e5511481b26 bfloat16=16ad3d2f2fae float32=ddf25a08bb1f float64=d3a0be91458e
asinh(a) of wild[131]	 float16=3e4215ff9ec7 bfloat16=b208c5bedb83 float32=de863c38aece float64=f627aefd90c1
erf(a) of real[67]	 float16=c8f6bde68e2c bfloat16=a780e066915e float32=6c1b6a76debf float64=9c355d98202a
erf(a) of wild[131]	 float16=cf33583fda66 bfloat16=1a87588a44e9 float32=c0ba155820b9 float64=d1c20b5b4ef1
erfc(a) of real[67]	 float16=8710559b7ac6 bfloat16=45873059eb4a float32=92d751bb64c6 float64=f16ed1d7ca8a
erfc(a) of wild[131]	 float16=e5168446bad6 bfloat16=1f438dde8444 float32=b194e2722946 float64=ce16d5e16aca
sigmoid(a) of real[67]	 float16=09cf574dba18 bfloat16=e0eb28676868 float32=7abb88058710 float64=0dd2f395b9f7
sigmoid(a) of wild[131]	 float16=ebc9efe0c409 bfloat16=f5f23a987239 float32=2ba5508d1b70 float64=736097f52c04
floor(a) of real[67]	 float16=0f9b07bc365c bfloat16=bce80bc10533 float32=7c6253a2cc80 float64=6a76b0b2bb9a
floor(a) of wild[131]	 float16=047ff16cf937 bfloat16=b4b174d43204 float32=33401445caf7 float64=3feb1ad8a729
ceil(a) of real[67]	 float16=a9cd8e7382af bfloat16=00164b588729 float32=0cd0256eeafb float64=aff5344918f7
ceil(a) of wild[131]	 float16=cabb65ee2d3e bfloat16=3d77f8b994fe float32=c21abc07284a float64=a5bf7307bd81
trunc(a) of real[67]	 float16=4da82073f2bb bfloat16=3a242b494e2a float32=fa78962818a1 float64=1867afac9802
trunc(a) of wild[131]	 float16=7c23d525fe83 bfloat16=12d9dcc7bdaf float32=1c73704e2d15 float64=b38a941bb7f9
round(a) of real[67]	 float16=ba26c476df70 bfloat16=0492d1ff6f64 float32=beda5aefe9d0 float64=b86d118fa174
round(a) of wild[131]	 float16=05a9ed0af465 bfloat16=f4ceb6160676 float32=332bc670d3f2 float64=128d5c641b38
frac(a) of real[67]	 float16=3c12ce8800d5 bfloat16=3b2be869c617 float32=cefa8905a15a float64=5901e8ee0f8d
frac(a) of wild[131]	 float16=79b3c6a45812 bfloat16=b836715a35a3 float32=331ba37c66ff float64=ff1bb13c660c
nan_to_num(a, 0.5, 7.0, -7.0) of real[67]	 float16=d3ff9698edd9 bfloat16=03a0c7224a63 float32=cd58717de7eb float64=5ef6aee0f5e2
nan_to_num(a, 0.5, 7.0, -7.0) of wild[131]	 float16=420c6369bf99 bfloat16=a01cad2b751c float32=db83514f6f67 float64=2521e3948fdc
log(a) of positive[67]	 float16=26024784abaf bfloat16=2e2082212916 float32=19eef09fe446 float64=540b923cc6a2
log(a) of wild[131]	 float16=372e7c7ad9d3 bfloat16=3043650b5dc0 float32=5f2d3192129e float64=28be9d9f1279
log2(a) of positive[67]	 float16=21398ae384d4 bfloat16=b6c5ab888a90 float32=a3cfa4a43bca float64=5ee83484cba5
log2(a) of wild[131]	 float16=a7345b0630be bfloat16=bf4cca1a66cd float32=1975ec5674fb float64=2c93f213a83a
log10(a) of positive[67]	 float16=fb1f148c31dc bfloat16=02ad02e57f48 float32=d22e1b82e536 float64=6e82a53d38de
log10(a) of wild[131]	 float16=7dee934df1c5 bfloat16=0231d82b63e2 float32=5d169e3d03ec float64=607a9b72ec5e
log1p(a) of positive[67]	 float16=a2818012b3cc bfloat16=32e8cf9ef640 float32=61fd9dd8fbf4 float64=8d86c4a85a1b
log1p(a) of wild[131]	 float16=ac043011fc72 bfloat16=0a9fa0754c83 float32=28e2a506fc6d float64=a1603a8c8723
sqrt(a) of positive[67]	 float16=f541f4c6f0d9 bfloat16=2dd6019f2d17 float32=633a6a23baca float64=3bbbb763dea2
sqrt(a) of wild[131]	 float16=ff935e72a93b bfloat16=762128d03da6 float32=c1bcdef403f0 float64=f6bc264cd31e
rsqrt(a) of positive[67]	 float16=0a82960437ab bfloat16=3772edc471d5 float32=9ac0e8b6d1e0 float64=8dcda7807805
rsqrt(a) of wild[131]	 float16=e67996559afb bfloat16=13913ccb1562 float32=c0c421687004 float64=e2eb4a748962
reciprocal(a) of positive[67]	 float16=25c89d7b8f93 bfloat16=946358b6b8ba float32=488327891f6a float64=11159a7a0c64
reciprocal(a) of wild[131]	 float16=e99fb754413b bfloat16=ffd006a85154 float32=3d474b598f4c float64=0be9ca309fa3
asin(a) of unit[67]	 float16=cfc759c4f035 bfloat16=6c10b227a6f8 float32=a770e5e4ebed float64=d5662a502ab0
asin(a) of wild[131]	 float16=a60613126494 bfloat16=c6c2ee4426bd float32=7677050eb5f9 float64=a80a95b398e8
acos(a) of unit[67]	 float16=5c717c008cec bfloat16=0369c75e21c3 float32=90bd72d9f503 float64=f9b2b1a8ce3c
acos(a) of wild[131]	 float16=6c304776068a bfloat16=0dfcfad5fde9 float32=c74dae099677 float64=4a75ed9d44b6
atanh(a) of unit[67]	 float16=d123d9f2fc9e bfloat16=f9b20191d8d1 float32=16fe5588ee7d float64=3ecb38fc93fc
atanh(a) of wild[131]	 float16=bc6754983494 bfloat16=c322406800ea float32=adc0aa77e48d float64=7c3aa3ce50d0
acosh(reciprocal(a)) of unit[67]	 float16=024eb6d50083 bfloat16=c745d447d31c float32=ada9a80135fb float64=70760eae1838
acosh(reciprocal(a)) of wild[131]	 float16=7b8f8f8e7175 bfloat16=5fce5f1d7dc3 float32=878e0fae7c1e float64=57f50f3a3a9b
pow(a, 2) of positive[67]	 float16=d1fd6f77a1ef bfloat16=f492656c708b float32=e618193de755 float64=a93f0c2575e6
pow(a, 3) of positive[67]	 float16=a2a40133cadf bfloat16=f06d24485953 float32=d2b07a975948 float64=8bc8f98ab56c
pow(a, 0.5) of positive[67]	 float16=f541f4c6f0d9 bfloat16=2dd6019f2d17 float32=633a6a23baca float64=3bbbb763dea2
pow(a, -1) of positive[67]	 float16=25c89d7b8f93 bfloat16=946358b6b8ba float32=488327891f6a float64=11159a7a0c64
pow(a, 1.7) of positive[67]	 float16=dcecb9e68fd8 bfloat16=7245d9b12723 float32=d337909fad78 float64=e08afedbacaa
pow(1.7, a) of positive[67]	 float16=8139d43bbce5 bfloat16=58ddf6a4328d float32=9b18f84a44af float64=d0ac4b100925
relu6(a * 4) of real[67]	 float16=8170eee690b1 bfloat16=77fd46ff8142 float32=1185088eb49e float64=4485c6a78eb5
hardtanh(a) of real[67]	 float16=7cc6d3e20c20 bfloat16=58a51ea3686a float32=591cc78514f8 float64=a44b87980917
leaky_relu(a, 0.1) of real[67]	 float16=1ed084813933 bfloat16=3bd0ab40bba3 float32=f056097a78b5 float64=a3ee9c179be0
elu(a, 0.7) of real[67]	 float16=6d1f896927fb bfloat16=45afc379bac9 float32=a8a35acd44d0 float64=d0de1a6210fe
gelu(a) of real[67]	 float16=3d311e70c6a0 bfloat16=c3479e5b61d2 float32=191e13e1f291 float64=ab501349e664
gelu(a, GeluApproximation::Tanh) of real[67]	 float16=e7797f351195 bfloat16=ccdf216325f6 float32=3f8d671219f9 float64=8a744a4e28b8
silu(a) of real[67]	 float16=1000cca63bc8 bfloat16=1e9b07da0060 float32=2e3241b12461 float64=601d89d6b42d
mish(a) of real[67]	 float16=da34edf6dca7 bfloat16=09e8e84cf2ec float32=eb0ce559098d float64=e9601b9d7e50
softplus(a, 1.5) of real[67]	 float16=534de69582f5 bfloat16=e7f9e99f9e10 float32=6c46fdfb1c76 float64=daa6e6211f38
logsigmoid(a) of real[67]	 float16=274094785c22 bfloat16=598b75c80387 float32=b9c5514209c6 float64=0bc314358da0
glu(a) of real[5, 14]	 float16=2aeaa266ba75 bfloat16=48cf20d91abc float32=d3f1c657c7e2 float64=ffee20e94dce
neg(a) of real[67]	 uint8=161cc4adbaba int32=7403f47b5d95 int64=c38178b75697 float16=e25bff6f5db0 bfloat16=4f2f2bdebdf5 float32=da1538c563c5 float64=2c28ffe7941c
neg(a) of wild[131]	 uint8=2a40a6288f48 int32=6cffbf92c200 int64=6564561d9f9c float16=e6991672a398 bfloat16=8b6a5baecbb1 float32=ac6e9ffcec68 float64=e3c295bc02b9
abs(a) of real[67]	 uint8=822b5efd9b3c int32=159ecbbaf243 int64=9f894c8acbd6 float16=14bc94383350 bfloat16=175452916bde float32=d8f4ba2f79db float64=88b78ea08fbb
abs(a) of wild[131]	 uint8=5c0844edf2e7 int32=542eb43252b9 int64=15812512abc4 float16=641790bf62fd bfloat16=95fb6ff7ab38 float32=cd153c2b6957 float64=5e1f01d0933c
square(a) of real[67]	 uint8=7ad4a429b112 int32=80494db3318a int64=f156ee0c9fd0 float16=afb0c7a00646 bfloat16=0510f97f5b9d float32=a5df937292fa float64=b28e3c58caaa
square(a) of wild[131]	 uint8=e5d011134e5b int32=6ed0c63b20c9 int64=65ef36c71e05 float16=86f450cc78b1 bfloat16=73bff676aad0 float32=356f6ecc1edc float64=b5e867519ad0
relu(a) of real[67]	 uint8=822b5efd9b3c int32=d1f6a15454bc int64=5427829e3dd8 float16=157716424bbf bfloat16=3384f8d42ac7 float32=2a80bd12cdda float64=4164f269e801
relu(a) of wild[131]	 uint8=5c0844edf2e7 int32=eb73cf823eaf int64=711de69c4835 float16=4611432b329c bfloat16=a1d55626e5f1 float32=2d17838a6228 float64=79a0a947c176
clamp(a, 1, 2) of real[67]	 uint8=78b3da411a3f int32=8e0d52f899d0 int64=6c367628a1f3 float16=d7a0060e55f3 bfloat16=3996840db8ac float32=90d9ea24be6c float64=ec8bcb95b4c5
clamp(a, 1, 2) of wild[131]	 uint8=418b0f3c07cd int32=72129abb7fb6 int64=36e86f7f532e float16=7e8f3e6dfdb6 bfloat16=f4db9258c446 float32=954c0cbc07fb float64=d52ea6e3b88e
sign(a) of real[67]	 uint8=59ed917fe1f1 int32=f8a17f8e4b6f int64=6642c8dfb318 float16=0532ef50e11e bfloat16=314f99d33d86 float32=92fe66a318cf float64=388b2b57b747
isnan(a) of wild[131]	 float16=4e29669340f9 bfloat16=4e29669340f9 float32=4e29669340f9 float64=4e29669340f9
isinf(a) of wild[131]	 float16=0f95ea027220 bfloat16=0f95ea027220 float32=0f95ea027220 float64=0f95ea027220
isfinite(a) of wild[131]	 float16=48dc265905dc bfloat16=48dc265905dc float32=48dc265905dc float64=48dc265905dc
add(a, b) of real[67], real[67]	 uint8=d0e91bd1b3eb int32=c827397705d6 int64=24358b37d0f3 float16=7c9956c7325f bfloat16=8c9f139c99ff float32=6158c63d66f8 float64=932f680942f5
add(a, b) of wild[15, 1], wild[19]	 uint8=9bf96f5cf981 int32=be88dbb0b7b8 int64=b807a466b068 float16=a2009b485b3b bfloat16=dbe3eb2ad7fe float32=d45776d32f91 float64=47597a9db930
sub(a, b) of real[67], real[67]	 uint8=a74e1f12bb2a int32=08d3a87c0b78 int64=7aedf6b87055 float16=5369a29a61d9 bfloat16=7945435053ff float32=e9c73e23a51e float64=5c8aace647e9
sub(a, b) of wild[15, 1], wild[19]	 uint8=40606e1ce5a5 int32=969134f15f5a int64=b6f11122a708 float16=941e2b43a97f bfloat16=a9b4853d8dde float32=a040ed2357d8 float64=4d0316893180
mul(a, b) of real[67], real[67]	 uint8=443f6df600f4 int32=11d04909d027 int64=321711978fad float16=b9cd063512d2 bfloat16=2204873d8988 float32=cea230bee77a float64=4003482ca694
mul(a, b) of wild[15, 1], wild[19]	 uint8=e5863391e9cb int32=0119978efc04 int64=f470f6f8c9f0 float16=b7ede5ba514c bfloat16=09b3d51750f3 float32=75957b86c9ca float64=80428909bba5
maximum(a, b) of real[67], real[67]	 uint8=471c23d5abd2 int32=29655af2d635 int64=069750c0f51f float16=a19d626a0b4a bfloat16=19cbe8618a71 float32=d9897b246109 float64=ca0461b4b2a9
maximum(a, b) of wild[15, 1], wild[19]	 uint8=612fd1f7be05 int32=6e507b0817d4 int64=96c5277fd4f6 float16=05a0e587199f bfloat16=3fe2dcf77b66 float32=846dd69f2ce6 float64=507f0851f660
minimum(a, b) of real[67], real[67]	 uint8=937e0606a86d int32=e6639ac42468 int64=6c1b0d70622f float16=09faa194c397 bfloat16=aa4978ca17bd float32=7949c7a6389f float64=4b652e6b30f7
minimum(a, b) of wild[15, 1], wild[19]	 uint8=5bbf78153548 int32=071bf894e10e int64=91dad3e8f616 float16=3d434dffb312 bfloat16=93112c8e1db0 float32=123c7b210cc6 float64=883ed4893e0a
div(a, b) of positive[67], real[67]	 float16=a72a50a1e117 bfloat16=900681a0334f float32=b580579dca65 float64=5848bb49b157
div(a, b) of wild[15, 1], wild[19]	 float16=47d9ef0dc2a2 bfloat16=fef4a7d9fb7d float32=4d11065effd0 float64=bde23b3499a8
pow(a, b) of positive[67], real[67]	 float16=f938eec7ff27 bfloat16=c4ba537829ae float32=1fdb29964180 float64=500d85fa5ab3
pow(a, b) of wild[15, 1], wild[19]	 float16=8f69a9bf3732 bfloat16=294ebfbe8e52 float32=47c3405b9e2a float64=5044b69a8b2a
atan2(a, b) of positive[67], real[67]	 float16=3b1e663275a3 bfloat16=bf303204fc35 float32=c3f742b7088c float64=d930086f2d5b
atan2(a, b) of wild[15, 1], wild[19]	 float16=f86cd568c651 bfloat16=e57733d8e6d6 float32=d3c8aa168bff float64=8f5656f17c53
eq(a, b) of wild[15, 1], wild[19]	 bool=7b8fa1db1ed3 uint8=430b67e98505 int32=48a0112c1a21 int64=48a0112c1a21 float16=137436361a6b bfloat16=137436361a6b float32=137436361a6b float64=137436361a6b
ne(a, b) of wild[15, 1], wild[19]	 bool=8627312eb3bd uint8=4304388ec2a4 int32=6a809ee1c605 int64=6a809ee1c605 float16=926d4d3a7084 bfloat16=926d4d3a7084 float32=926d4d3a7084 float64=926d4d3a7084
lt(a, b) of wild[15, 1], wild[19]	 bool=a1718d53516d uint8=b907764baff8 int32=636fc262874f int64=1722b0848087 float16=ff1341260480 bfloat16=b556a99d439a float32=b556a99d439a float64=42390edba1e1
le(a, b) of wild[15, 1], wild[19]	 bool=b01d0cf700ba uint8=9b1f94de26b7 int32=3e74106f15de int64=eee5f131dc0e float16=9564742a2030 bfloat16=0300d849c491 float32=0300d849c491 float64=f577faf5534d
gt(a, b) of wild[15, 1], wild[19]	 bool=79010171bfc7 uint8=ef228b2d8270 int32=2f42c671d470 int64=57cb0d07418f float16=f7beb09127de bfloat16=90824656cb4a float32=90824656cb4a float64=9564edc56fe9
ge(a, b) of wild[15, 1], wild[19]	 bool=1a241b5a5b81 uint8=f51b11d4a9d2 int32=f9c49abeab64 int64=0ff83e1d1f1e float16=a66bd0dc6c75 bfloat16=501afa415cdb float32=501afa415cdb float64=c9cbc7cadd5e
add(a, b, 3) of real[67], positive[67]	 uint8=7fa9c9838649 int32=88da8874c917 int64=d04ddaa32d2c float16=0066c1714102 bfloat16=7a7771aa092b float32=d5cb3b448d9d float64=af3353d82b71
fmod(a, b) of real[67], positive[67]	 uint8=d0ca58a6984e int32=8a5ceb288673 int64=bf8578e6abec float16=8532d212a629 bfloat16=99e757c650f2 float32=57fd59e43ddd float64=eec1ce4ec639
remainder(a, b) of real[67], positive[67]	 uint8=d0ca58a6984e int32=466ecb6d10d0 int64=b6681c097156 float16=af60765a9edb bfloat16=2f15e805f9ae float32=94b0c26dd102 float64=5062a1074947
floor_divide(a, b) of real[67], positive[67]	 uint8=b761f9b5fd7d int32=d42dc36dfebf int64=3dbba709d377 float16=9a29979c7268 bfloat16=015ef459132a float32=0298327f41d0 float64=db93feace7de
div(a, b, Rounding::Trunc) of real[67], positive[67]	 uint8=b761f9b5fd7d int32=87e35672a388 int64=7f99cb5a472b float16=225a88566e25 bfloat16=fd4ad12f916a float32=382d0a1a8a9c float64=5d957f653ee4
fmod(a, b) of wild[15, 1], wild[19]	 float32=ff47b6ee1a94 float64=dda61d8557a7
isclose(a, b, 0.3, 0.1) of wild[15, 1], wild[19]	 float32=2e09e0e240e5 float64=8df5c859dbc3
fma(a, b, c) of real[5, 13], real[13], positive[5, 1]	 float16=ef3c62e082c3 bfloat16=4e74b7008440 float32=3dce0c79e0f7 float64=b2ab13a51500
lerp(a, b, c) of real[5, 13], real[13], positive[5, 1]	 float16=ffbbd77c43d9 bfloat16=c81106e4ede7 float32=71d9850dfdc2 float64=066cb444f770
addcmul(a, b, c, 0.3) of real[5, 13], real[13], positive[5, 1]	 float16=b36031d5704f bfloat16=164debe2047e float32=529965d2d8bc float64=87a27e2bc2a2
addcdiv(a, b, c, 0.3) of real[5, 13], real[13], positive[5, 1]	 float16=b5925cb7c5df bfloat16=cb8c965d1bf3 float32=f63421eb5adf float64=82dff08ba7f7
clamp(a, b, c) of real[5, 13], real[13], positive[5, 1]	 float16=b3ab5b671d29 bfloat16=beae7733776f float32=63df28f2bd24 float64=28857b01d886
a * b + c of real[5, 13], real[13], positive[5, 1]	 float32=813364eea8e8 float64=2cbc0db7b50a
tanh(a * 0.3 - b * c) / c of real[5, 13], real[13], positive[5, 1]	 float32=b2d356c7f2fd float64=260ca9d4933b
full({1}, equal(a, b)) of real[67], real[67]	 float32=fd60d8d52ebd float64=fd60d8d52ebd
full({1}, allclose(a, b, 0.0, 7.0)) of real[67], real[67]	 float32=de64ea9aff05 float64=de64ea9aff05
pow(a, b) of real[67], positive[67]	 uint8=2cc54318f4b1 int32=1162a4c8fac9 int64=89c491aa761d
div(a, b) of real[67], positive[67]	 uint8=70201271067c int32=15c6cbaab139 int64=15c6cbaab139
bitwise_left_shift(a, to(b, dtype)) of wild[67], indices[67]	 uint8=7aede8461b29 int32=f0a580dfd486 int64=38969e344199
bitwise_right_shift(a, to(b, dtype)) of wild[67], indices[67]	 uint8=0ef261a8a4e7 int32=7c15cb578e50 int64=256f6c4337f4
bitwise_not(a) of wild[67], wild[67]	 bool=9b0f557ff88c uint8=2838e8b4b293 int32=db882d54515e int64=919ce1c061b3
bitwise_and(a, b) of wild[67], wild[67]	 bool=9e2d559f014d uint8=2cb4a15c6abf int32=83b35f5528dc int64=e451bbd9055f
bitwise_or(a, b) of wild[67], wild[67]	 bool=c03aa79c5d88 uint8=8e6a7c421f93 int32=bc6e489a1690 int64=0800aa3279bb
bitwise_xor(a, b) of wild[67], wild[67]	 bool=6b3f60a38b4c uint8=52d85229d073 int32=30b048572a8e int64=1a69ebca5234
logical_not(a) of wild[67], wild[67]	 bool=9b0f557ff88c uint8=2487ef1a0a80 int32=2487ef1a0a80 int64=2487ef1a0a80
logical_and(a, b) of wild[67], wild[67]	 bool=9e2d559f014d uint8=fb774adf342a int32=3ed5afe4f2ad int64=3ed5afe4f2ad
logical_or(a, b) of wild[67], wild[67]	 bool=c03aa79c5d88 uint8=fac622e4b962 int32=fac622e4b962 int64=fac622e4b962
logical_xor(a, b) of wild[67], wild[67]	 bool=6b3f60a38b4c uint8=68c72b83eb74 int32=5534226044c1 int64=5534226044c1
where(c, a, b) of real[5, 13], real[13], mask[5, 13]	 bool=6da44ac3052c uint8=fd8ce0792719 int32=8b12e1077b4b int64=1de9378cb12a float16=6d4f5b1c0867 bfloat16=af66a2670c70 float32=f2e44ebf84b8 float64=60f6bfd605a5
masked_fill(a, c, 1) + b of real[5, 13], real[13], mask[5, 13]	 bool=084b2e862c16 uint8=f6f4ee97fac6 int32=3b42eb5a85f3 int64=9496626b5074 float16=b2b35b7585f2 bfloat16=82afca8eccab float32=b4180d532c06 float64=26014b4f34b1
copy_(clone(a), b) of real[5, 13], real[13], mask[5, 13]	 bool=063db3edb2eb uint8=a56922746c33 int32=854e06ac74cb int64=3bbebe9f9ec3 float16=bae4dc0910f6 bfloat16=0c3b1990ea48 float32=fe735cc4a3eb float64=6a05a2a3702c
zeros({2}, result_type(a, 2.5)) of real[5, 13], real[13], mask[5, 13]	 bool=1fb900ca7157 uint8=1fb900ca7157 int32=1fb900ca7157 int64=1fb900ca7157 float16=baf19382c9a3 bfloat16=14c2c258d58a float32=1fb900ca7157 float64=50aa5a4d4305
to(a, DType::Bool) of wild[131]	 bool=28902e958071 uint8=6aadcddf5493 int32=6aadcddf5493 int64=6aadcddf5493 float16=648e321e546e bfloat16=648e321e546e float32=648e321e546e float64=648e321e546e
to(a, DType::UInt8) of wild[131]	 bool=48b6ea47e747 uint8=5c0844edf2e7 int32=c1f7ef5cbc55 int64=c1f7ef5cbc55 float16=d902a827b808 bfloat16=41d728c6a3a6 float32=41d728c6a3a6 float64=d42b7d598bf4
to(a, DType::Int32) of wild[131]	 bool=4a58a31bd98d uint8=c481cff72915 int32=a4ae6dacaf37 int64=e40eae25cffd float16=1212a29e489a bfloat16=fe68b226c236 float32=dc24bb52fdcd float64=9802c23b24bb
to(a, DType::Int64) of wild[131]	 bool=d9e4bd1c216c uint8=e76324172afd int32=e0e455058604 int64=0da91b879d47 float16=d4276e70e243 bfloat16=07fad196e096 float32=5a53f80942c0 float64=2fa3261c7904
to(a, DType::Float16) of wild[131]	 bool=4ddba1f40f33 uint8=c1771b616014 int32=e89e25da89a0 int64=63eb44068d0d float16=1583e5a0016f bfloat16=fdf25a7f8d2b float32=2d811b14885a float64=d3aaf320120e
to(a, DType::BFloat16) of wild[131]	 bool=a05a61011ded uint8=67bcdf048417 int32=76f4a8e1128f int64=25a243baef42 float16=ad40657b6c38 bfloat16=464faec04fb0 float32=464faec04fb0 float64=df986af61451
to(a, DType::Float32) of wild[131]	 bool=2390c74e8605 uint8=efa886f19bf1 int32=05092491cbb4 int64=e6f11fd61e6b float16=c125b465f681 bfloat16=f61432748ed9 float32=b450acd36be8 float64=5522191360a4
to(a, DType::Float64) of wild[131]	 bool=f85e123a7cdf uint8=7afa38435f9b int32=392579b3b55e int64=baf9633520eb float16=7e2bd018839d bfloat16=42846730c662 float32=a0fc820ff939 float64=e9acb665de8c
add_(clone(a), b, 0.3) of real[5, 13], positive[13]	 float16=5e03ce60f664 bfloat16=8a61b508ccdf float32=5cd6c2b42914 float64=dfb0e3cbdab9
sub_(clone(a), b) of real[5, 13], positive[13]	 float16=7fa464f54591 bfloat16=c23a7aceaf64 float32=3da5a7c471d0 float64=c31ad5867e5d
mul_(clone(a), b) of real[5, 13], positive[13]	 float16=9f0589124308 bfloat16=a00c26fac9a9 float32=3c7aaedea7af float64=de12c3defe0d
div_(clone(a), b) of real[5, 13], positive[13]	 float16=c6ba462e2697 bfloat16=a4cf0d1c21c4 float32=ba616fa8b8e9 float64=32a50a39bb46
update_("mul_", clone(a), a * b) of real[5, 13], positive[13]	 float16=9f0589124308 bfloat16=a00c26fac9a9 float32=3c7aaedea7af float64=de12c3defe0d
fill_(clone(a), 1) of real[5, 13]	 bool=8be0b6c35ba4 uint8=99897aa41bd6 int32=879e17d367ae int64=818629b1ba96 float16=01f6181af530 bfloat16=8be419a22079 float32=79c7fee6babd float64=f5756d5cfc81
zero_(clone(a)) of real[5, 13]	 bool=cd9e45bd0ac6 uint8=701e7e161a83 int32=d355ff7a2831 int64=51e4d3a2377f float16=cf7d5e7ce800 bfloat16=d346f9661361 float32=c8b462583787 float64=acfee218de5b
F::threshold(a, 0.5, -2) of real[67]	 float16=8b12f66ccac2 bfloat16=38d082dfc43c float32=8d81001550bd float64=5cbeda1c5374
F::selu(a) of real[67]	 float16=2e15502f8188 bfloat16=156a089dc166 float32=4ae11e9a284b float64=fbb76e3b006f
F::celu(a, 0.7) of real[67]	 float16=8cb4a67f72a6 bfloat16=5476f8f47e9c float32=6bef8f5b47d7 float64=39c615349efb
F::hardshrink(a, 0.7) of real[67]	 float16=f6c8e5903ec4 bfloat16=e735d86f2cf3 float32=8a58670b7f66 float64=b8e11254951a
F::softshrink(a, 0.7) of real[67]	 float16=4c365e7c1ad3 bfloat16=7123d6e15856 float32=b498633baae3 float64=562585fd4a46
F::hardswish(a * 2) of real[67]	 float16=744e069a188e bfloat16=092daa459021 float32=5e837f630655 float64=45c996f5b99b
angle(a) of real[67]	 float16=5a9d3445faad bfloat16=a739b4ca60da float32=3a5dd916f7f8 float64=0217394d9609
sinc(a) of real[67]	 float16=ea3788aeba20 bfloat16=85a0efbb9aab float32=e2084ecacb4b float64=ddb4011a2cdf
special::erfcx(a) of real[67]	 float16=9f9ce669161a bfloat16=d2c6743c3595 float32=ac123d73a5e5 float64=05489400c5c1
special::log_ndtr(a) of real[67]	 float16=22fca24e71ba bfloat16=fe7bed2a7a6b float32=7f4b5264e577 float64=f9ba31a65349
clamp_min(a, 0.3) of real[67]	 float16=eb4074912573 bfloat16=4a126e10cbe3 float32=e0110f0afd8d float64=8de636feb13b
clamp_max(a, 0.3) of real[67]	 float16=d4b4e56b0fb4 bfloat16=136c7e9e19d7 float32=013757ec17a5 float64=c3dd4e3149d4
a.round(1) of real[67]	 float16=69a56b5f1951 bfloat16=064c8c2dbc74 float32=ca44285d7fe4 float64=9d0e24e0a298
deg2rad(a) of real[67]	 float16=9f4b7cfd2cc5 bfloat16=370e11d65208 float32=c45b9df00cd9 float64=1bbc208312bb
rad2deg(a) of real[67]	 float16=50277a9f92f5 bfloat16=8777c88a21ff float32=fb35267fdb77 float64=cdcc75fc657a
F::hardsigmoid(a * 2) of real[67]	 float32=323cf91a7b6a
logit(a) of unit[67]	 float16=27bf452eb75c bfloat16=70cd3260160d float32=1cad886f0d7a float64=842d8177fe57
logit(a, 0.2) of unit[67]	 float16=62850c39380b bfloat16=2e09aa2f3f93 float32=e168c2866aeb float64=57b0205b7859
erfinv(a) of unit[67]	 float16=42b836930090 bfloat16=8f6fb511e1e8 float32=bfac45909bcd float64=4f5cc45f7b0e
special::ndtri(a) of unit[67]	 float16=4f4a439f1c34 bfloat16=4984fb978b7a float32=258338f14ab1 float64=a1b953f09a56
special::entr(a) of unit[67]	 float16=60c456c95685 bfloat16=2d16b664ca6d float32=06acaf7098ff float64=681640d7303b
lgamma(a) of positive[67]	 float16=d705e5ae5451 bfloat16=60537439d4f9 float32=d40e2142a87a float64=da39ece2b84d
mvlgamma(a + 1, 3) of positive[67]	 float32=adad57f71552 float64=9a93c5225e60
digamma(a) of positive[67]	 float32=a1d878e56afe
fmax(a, b) of real[67], real[67]	 float16=a19d626a0b4a bfloat16=19cbe8618a71 float32=d9897b246109 float64=ca0461b4b2a9
fmin(a, b) of real[67], real[67]	 float16=09faa194c397 bfloat16=aa4978ca17bd float32=7949c7a6389f float64=4b652e6b30f7
hypot(a, b) of real[67], real[67]	 float16=6d0520cac233 bfloat16=a4bbf83f072b float32=c0be5d13ebc5 float64=1694049dca2d
logaddexp(a, b) of real[67], real[67]	 float16=3e0aaeb7cb92 bfloat16=eac873de5d1d float32=3ec0fe1262d8 float64=7c1d8dbc402f
logaddexp2(a, b) of real[67], real[67]	 float16=4fd875f35b5a bfloat16=f221789d0da1 float32=1d7f80f78911 float64=7e6e32b9af0d
xlogy(a, b) of real[67], positive[67]	 float16=9d943a0a9fcd bfloat16=d8586661f55b float32=b96306d98ed4 float64=06067a2850dc
special::xlog1py(a, b) of real[67], positive[67]	 float16=fdb49b2c387e bfloat16=447ac54e9752 float32=d76ee8f7c9e2 float64=9a16b6917958
F::prelu(a, b) of real[3, 5, 7], real[5]	 float16=e6531b31cb85 bfloat16=9e3d17ecc577 float32=8ad406d2a277 float64=aa6811512c8f
full({3, 5}, 1, dtype)	 bool=01e5424c4d2d uint8=243129c17937 int32=1003bf02550f int64=32786e76ff8f float16=d735458b3588 bfloat16=8d70c213eb9c float32=4325898b8270 float64=ebfa93b5f64d
zeros({3}, dtype)	 bool=b2b63cef2741 uint8=c665b23abc3c int32=d7c84202f1bc int64=0e2f73458dfe float16=8a75d3cb2fca bfloat16=3cca37b4728a float32=fc686f35de65 float64=5d7a7b24f7ea
ones({3}, dtype)	 bool=a139789ff979 uint8=38fd4bcdd38b int32=973907f1894f int64=a0f66cc75bb9 float16=b050dabcd6ae bfloat16=966547441145 float32=a52726369e34 float64=5f8787843f1f
empty({3}, dtype)	 bool=b2b63cef2741 uint8=c665b23abc3c int32=d7c84202f1bc int64=0e2f73458dfe float16=8a75d3cb2fca bfloat16=3cca37b4728a float32=fc686f35de65 float64=5d7a7b24f7ea
eye(3, 5, dtype)	 bool=6d4cdea46729 uint8=ed42e411d9bb int32=e2127c37883b int64=b18dc244a138 float16=aa697ee18727 bfloat16=e945feba46de float32=ac712a5f8654 float64=2287d82c0649
arange(3, 200, 3, dtype)	 uint8=42ec2f15a9df int32=ae78d2a62c05 int64=14df8c4308c4 float16=099c229cd85d bfloat16=cc6852c27711 float32=6005f204ae30 float64=883bbfcd2bd4
arange(-1.5, 5.0, 0.3, dtype)	 float16=6d1b50ea35ef bfloat16=34cb3f60ab2f float32=66c1761a21d0 float64=b14ca14e0ac0
linspace(-1.1, 2.3, 37, dtype)	 float16=10cdee878ccc bfloat16=12729f0a4384 float32=1ea6c07ea000 float64=cbed03d3ed39
full_like(a, 0.1) of real[3, 5]	 float16=0b43c6c23707 bfloat16=b89e69d3aa10 float32=0b653938e6c3 float64=0c4e4a47bf8d
zeros_like(a) of real[3, 5]	 float16=fc5453986a2c bfloat16=28ead3446006 float32=a13b90685150 float64=36baeb4f4294
ones_like(a) of real[3, 5]	 float16=d735458b3588 bfloat16=8d70c213eb9c float32=4325898b8270 float64=ebfa93b5f64d
empty_like(a) of real[3, 5]	 float16=fc5453986a2c bfloat16=28ead3446006 float32=a13b90685150 float64=36baeb4f4294
view(a, {12, 5}) of real[3, 4, 5]	 float16=56eda8fc6b6c bfloat16=96a5f3051ae0 float32=c969085f008e float64=36d6a4b53686
reshape(transpose(a, 0, 2), {-1, 6}) of real[3, 4, 5]	 float16=fd6ef1efcfbd bfloat16=261e6b44524f float32=97b2ab9158ab float64=d067de748af8
contiguous(permute(a, {2, 0, 1})) of real[3, 4, 5]	 float16=3b5ed6e095cf bfloat16=ed792412a7c7 float32=bdd518e66b30 float64=335079eb39c2
unflatten(flatten(a, 1), 1, {2, 10}) of real[3, 4, 5]	 float16=a3fab1866ef8 bfloat16=e973a8093836 float32=248d05c03633 float64=82eb5a7772fe
squeeze(unsqueeze(a, 1)) of real[3, 4, 5]	 float16=bec4bf6202f9 bfloat16=1fbffed47b18 float32=caabeddbf7de float64=3ebbbf0a3c5b
movedim(a, {0}, {2}) of real[3, 4, 5]	 float16=19ed043ce74d bfloat16=dad1df6c3123 float32=def307a5c578 float64=55489a1edb32
expand(narrow(a, 1, 2, 1), {2, 3, 7, 5}) of real[3, 4, 5]	 float16=4d2989f4f8b1 bfloat16=e38c85231a01 float32=fca28691043f float64=a461674229c7
t(select(a, 1, 2)) of real[3, 4, 5]	 float16=20854bef4539 bfloat16=08fe9ebb1461 float32=7a327dcbb8fc float64=4ff51a414e4b
diagonal(a, 1, 1, 2) of real[3, 4, 5]	 float16=551283d18948 bfloat16=8278ffb1e916 float32=4f92931e485b float64=db5b36493436
split(a, 2, 2) of real[3, 4, 5]	 float16=63870f5513e1 bfloat16=db129152a7ad float32=74f79588a05e float64=76418308a1dd
split_with_sizes(a, {1, 3}, 1) of real[3, 4, 5]	 float16=766bf2126081 bfloat16=1fad2a26e6e9 float32=f880651bd758 float64=592ff60eadee
chunk(a, 2) of real[3, 4, 5]	 float16=15b2efe88e2e bfloat16=fa0958f7dc37 float32=298d3c69b7cf float64=838e1bce5354
unbind(a, 1) of real[3, 4, 5]	 float16=03197fd6e0e5 bfloat16=8e193986503d float32=176450bd5e46 float64=4efdd63c49e3
repeat(a, {2, 1, 3}) of real[3, 4, 5]	 float16=5cda0f044e90 bfloat16=0147b2daaf8e float32=bfe7972f3d05 float64=62f9f397f546
tile(a, {2}) of real[3, 4, 5]	 float16=21d7328dc027 bfloat16=585377268f1b float32=dd66fd09096e float64=a0ca0e16df03
repeat_interleave(a, 3, 1) of real[3, 4, 5]	 float16=15812a4ecfdc bfloat16=aa1c8acfd2c6 float32=eeef9aac0d51 float64=8db833eca78d
roll(a, {1, -2}, {0, 2}) of real[3, 4, 5]	 float16=a14864e568b3 bfloat16=5dcd6d8bc775 float32=7d9d6cad1221 float64=d1eb16cf13a9
tril(a, 1) of real[3, 4, 5]	 float16=f6f07571a5c5 bfloat16=b6ffffa32956 float32=2effff6e3d22 float64=217b69934c06
triu(a) of real[3, 4, 5]	 float16=854395790299 bfloat16=ed745a710d9f float32=a887a2cd315f float64=6780bc64113c
pad(a, {1, 2, 0, 1}, PadMode::Constant, 0.3) of real[3, 4, 5]	 float16=545ebf2ba6c7 bfloat16=a77df9641190 float32=1e908ddb3f37 float64=b8b335b7a414
pad(a, {3, 2}, PadMode::Reflect) of real[3, 4, 5]	 float16=b94276896e6f bfloat16=1889ec67cfe8 float32=d770c1f94ac4 float64=e903016ab566
pad(a, {3, 2}, PadMode::Replicate) of real[3, 4, 5]	 float16=b223da051ded bfloat16=a813e9f669fc float32=e808ccd4ddac float64=0cc588b141ea
pad(a, {3, 2}, PadMode::Circular) of real[3, 4, 5]	 float16=f5208a69f78f bfloat16=51c298ae5739 float32=44e9d994490a float64=a20aa3f169c8
diag(a, 1) of real[5]	 float16=95d12105b7fa bfloat16=99f7d9b04e17 float32=bfef6e10e1fc float64=d7f1f5fc7e3b
flip(a, {0, 1}) of real[3, 37]	 bool=6baf16c3cf74 uint8=178be035b20b int32=04476ce49cda int64=4ea897c2bf43 float16=31bf2f380f8c bfloat16=047daa7d4b29 float32=69b890d66d40 float64=138bbb6f3a18
slice(a, 1, 1, 30, 3) of real[3, 37]	 bool=177512feb69d uint8=a9f215ebecfa int32=fa517d7037ad int64=618524de03ed float16=1477d0d8e845 bfloat16=ae8804940531 float32=2fda73a5a0f9 float64=49cb14b81df8
contiguous(t(a)) of real[3, 37]	 bool=642575e39243 uint8=bc1db2385ca2 int32=bd0ca18086f4 int64=1f94b81c25ea float16=8aaf3830ba5b bfloat16=10719cd8272d float32=f8342f8e375d float64=ca57cf98d8f3
cat({a, b, a}, 1) of real[3, 37], real[3, 37]	 bool=39a6eb8fa98b uint8=8dd7be2ebfca int32=ba2429637d2b int64=d603d5889a90 float16=c1db67b7648a bfloat16=e262bcdfd4df float32=735383a465fb float64=fa9ee20ece0a
stack({a, b}, 2) of real[3, 37], real[3, 37]	 bool=1c259ef18219 uint8=e734f17c3601 int32=31745075d68e int64=da5121a9af26 float16=c97ce895afc9 bfloat16=0e0c3c07a617 float32=2c41cbedf7bf float64=63a641314c48
broadcast_tensors({a, b}) of real[3, 1], real[5]	 float16=5d74de2f4e0c bfloat16=406e77255559 float32=151c451f9d0c float64=ed2f07a4e87e
gather(a, 1, b) of real[5, 7], indices[5, 19]	 bool=5cee038b4395 uint8=4881700f84d7 int32=833a562eb516 int64=6d6f6aef3eec float16=ec31d10bcb66 bfloat16=fb1e95f0e1a3 float32=244d3d8d609a float64=00b2578cfea3
index(a, {1, b}) of real[5, 7], indices[5, 19]	 bool=a8fb5751549a uint8=1c2a1372495e int32=2b4699856493 int64=51966b39ece3 float16=db3a57ef2b41 bfloat16=be455763880f float32=da74e5dad079 float64=6ddda7664922
take_along_dim(a, b, 0) of real[7, 5], indices[3, 5]	 float16=81bda3e3974a bfloat16=1f378e63c3e6 float32=76f30300fc88 float64=4cf4beea562d
embedding(b, a) of real[7, 5], indices[3, 5]	 float16=8128aaaa19db bfloat16=5188880ed1cc float32=00742e16179e float64=f84c8b379a78
embedding(b, a, 2) of real[7, 5], indices[3, 5]	 float16=1294bf523df6 bfloat16=59477a8e5109 float32=9b0951cbe81b float64=e55ac5bf8f6e
index_select(a, 0, flatten(b)) of real[7, 5], indices[3, 5]	 float16=2ec0da748a6e bfloat16=a3c604cb85fd float32=39276e4d5e16 float64=6dfc41dc909e
scatter_add(a, 1, b, c) of real[5, 7], indices[5, 19], real[5, 19]	 uint8=ef7f83b0013a int32=3355e1210273 int64=9ae02a262889 float16=04c2df2d171e bfloat16=fc31d04cd0bf float32=45efc4c054c4 float64=4219f1e35f7a
index_add(a, 1, select(b, 0, 0), c, 2) of real[5, 7], indices[5, 19], real[5, 19]	 uint8=7cf87d75b8aa int32=4a55930aad37 int64=22909cc2677c float16=e334d6b394d7 bfloat16=fd738812bf51 float32=5f117cfa4c87 float64=3722c6e76f44
scatter(a, 1, b, c) of real[5, 7], indices[5, 1], real[5, 1]	 bool=0a758d5c9618 uint8=a797aac15fbc int32=b62e0a8b243b int64=11b80b116d83 float16=f27683e971f9 bfloat16=42dd33f50523 float32=06a094d734b6 float64=d1d0e602b8c3
index_put_(clone(a), {b}, c, true) of real[7, 5], indices[19], real[19, 5]	 float16=f09e8e4c53c4 bfloat16=1680a0165a42 float32=f34cef0c4e1b float64=1becbe2e223f
masked_select(a, b) of real[5, 7], mask[5, 7]	 bool=a479e7f6f9fd uint8=9f70fca59674 int32=0c4663d000fb int64=4ae6ee896fb6 float16=94ae82bba8af bfloat16=544d8740917b float32=22d48b987fd4 float64=19bc00c3d88f
nonzero(a) of real[5, 7], mask[5, 7]	 bool=a4ada05aa411 uint8=54b9aa779a3a int32=54b9aa779a3a int64=54b9aa779a3a float16=8fb120c0b290 bfloat16=8fb120c0b290 float32=8fb120c0b290 float64=8fb120c0b290
one_hot(a, 9) of indices[19]	 float32=d0b7e25aa9fd
logspace(-1.0, 2.0, 19, 3.0, dtype)	 float16=d9c5967ac74c bfloat16=58e8a21cfd7a float32=a18b881ba9ee float64=c51b70ebd02e
ones({3}, promote_types(dtype, DType::Int32))	 bool=973907f1894f uint8=973907f1894f int32=973907f1894f int64=a0f66cc75bb9 float16=b050dabcd6ae bfloat16=966547441145 float32=a52726369e34 float64=5f8787843f1f
sum(a) of real[3, 5, 37]	 uint8=220e60aec507 int32=b931d2f2133f int64=b931d2f2133f float16=95dadf719a7d bfloat16=b2bbf9a0e9e9 float32=e5bcd2930ec3 float64=2b8611198db4
sum(a, {2}) of real[3, 5, 37]	 uint8=07ff1791941d int32=e3b8c11f344e int64=e3b8c11f344e float16=48789569acd3 bfloat16=923089bb9d4b float32=61c7c12dab19 float64=c943e7fad023
sum(a, {0, 1}, true) of real[3, 5, 37]	 uint8=372d9b5960a4 int32=651ba88eff1a int64=651ba88eff1a float16=daccd4c168da bfloat16=c395540497f8 float32=1a4c65237edd float64=f2fdfb2a3c09
sum_to_size(a, {5, 1}) of real[3, 5, 37]	 uint8=f6cad9667d97 int32=06f86d2484eb int64=06f86d2484eb float16=612b303c6789 bfloat16=bdab67a3698d float32=4faea1bfd150 float64=46a071ad8709
amax(a, {2}) of real[3, 5, 37]	 uint8=4bacd31c3783 int32=25d2a5874aa4 int64=3470091d0d7f float16=963b1bf56da8 bfloat16=02feb8de0b42 float32=35248490bd14 float64=a1d3d57e2b8d
amin(a, {0}) of real[3, 5, 37]	 uint8=a867d9101cbf int32=2580e3a910bf int64=f5db264d9e08 float16=cd018b0f9f8b bfloat16=a3b2abe465eb float32=45f5720bc728 float64=b17a4d162e3f
max(a, 1) of real[3, 5, 37]	 uint8=98685f1bb720 int32=29c51e3462df int64=19fa460639d8 float16=ba98cd1dd793 bfloat16=dad5fdb0848e float32=6a46bf0a8a36 float64=2b5f4a225613
min(a, 2) of real[3, 5, 37]	 uint8=e749ea8e90f3 int32=32224639c9db int64=b64ecdbd7d62 float16=efd822175098 bfloat16=c9197672c8cd float32=440cb5d88ab3 float64=230d4a0143a9
cumsum(a, 1) of real[3, 5, 37]	 uint8=f740782ee16c int32=4a4568724e99 int64=4a4568724e99 float16=e6598da88c71 bfloat16=a0f7bc573248 float32=c28437164ef8 float64=d3eb4b6165eb
sort(a) of real[3, 5, 37]	 uint8=96f5e07ee2a2 int32=1a8538a1b7ef int64=0bfbda2f30a9 float16=7f84538ba8a1 bfloat16=fe048e31bf08 float32=a031995b7533 float64=e615b657f7f3
argsort(a, 1, true) of real[3, 5, 37]	 uint8=4755e1c9462c int32=e8011f943e71 int64=e8011f943e71 float16=b380b2283d2e bfloat16=b380b2283d2e float32=b380b2283d2e float64=b380b2283d2e
topk(a, 4) of real[3, 5, 37]	 uint8=ef34901367a7 int32=f8dd021c8583 int64=c00b664dff85 float16=fce42a3251c7 bfloat16=da77fefd599c float32=f30c8631ff8a float64=9a045bc28bc1
count_nonzero(a, {1}) of real[3, 5, 37]	 uint8=43a9ae048bc8 int32=43a9ae048bc8 int64=43a9ae048bc8 float16=1bb1a7762edb bfloat16=1bb1a7762edb float32=1bb1a7762edb float64=1bb1a7762edb
mean(a, {0, 2}) of real[3, 5, 37]	 float16=10dc7a5ded2f bfloat16=4b63ce8a0c68 float32=f73b14b11c0e float64=1ebdf9526447
var(a, {2}) of real[3, 5, 37]	 float16=8fe503a45e72 bfloat16=9c35d77bbd88 float32=33f195218141 float64=548bcfa07f29
stddev(a, {1}) of real[3, 5, 37]	 float16=4454d85a2df7 bfloat16=3438c449a10f float32=33f77e321918 float64=3513b29ba03d
logsumexp(a, {2}) of real[3, 5, 37]	 float16=675ab9d57df5 bfloat16=f621b4d952ef float32=cd44e7ec44f7 float64=f5a8b4b66098
norm(a, 2.0, {2}) of real[3, 5, 37]	 float16=0810d2f0ed5e bfloat16=92b83a9d9f46 float32=27bc3ef7abaa float64=d539f3eeab64
norm(a, 1.5, {1}) of real[3, 5, 37]	 float16=4bd1fb466505 bfloat16=430a29c1e100 float32=ce50f2e8b085 float64=a50e71728806
prod(a, {1}) of positive[5, 7]	 uint8=aefbb397c79a int32=aefbb397c79a int64=aefbb397c79a float16=4a7a862e047e bfloat16=562f5a980c4c float32=e406085ed307 float64=da57888c0da5
sum(a, {1}) of wild[5, 11]	 float16=cb1ec0f63927 bfloat16=0bf3a6a88705 float32=0e7e7874158e float64=35e902f54c90
amax(a, {0}) of wild[5, 11]	 float16=fbd7e1d502e6 bfloat16=786c8dbb535c float32=f0de3677f76a float64=ea2f558cc9c2
amin(a, {1}) of wild[5, 11]	 float16=e2ad65064aa8 bfloat16=fb7f484cac71 float32=0ac59af91e6f float64=e0bd343a7093
argmax(a, 0) of wild[5, 11]	 float16=98e6bbfdef71 bfloat16=16f6b6730385 float32=16f6b6730385 float64=e774b905f667
argmin(a, 1) of wild[5, 11]	 float16=f272b113c19b bfloat16=f9bdf1053566 float32=f9bdf1053566 float64=f272b113c19b
sort(a) of wild[5, 11]	 float16=451429a038b8 bfloat16=5bea27a661a9 float32=cd47d69d56ae float64=9690b363331b
all(a, {1}) of wild[37, 3]	 bool=e42d2b9b2157 uint8=15777679c7d6 int32=299017409020 int64=299017409020
any(a, {1}) of wild[37, 3]	 bool=9ec3e17a702d uint8=7feeb47c8093 int32=0e056197628c int64=0e056197628c
sum(a, {1}) of real[2, 4133]	 float32=90b6536fe1ba float64=d2c1cf044676
sum(t(a), {1}) of real[2, 4133]	 float32=1024c56fadd7 float64=dc3445e88328
cumsum(a, 1) of real[2, 4133]	 float32=d3da2c8a9eb9 float64=011f5bc99544
argmax(a, 1) of real[2, 4133]	 float32=722d06925d3e float64=722d06925d3e
sum(a * a) of real[70001]	 float32=1654d51ad6fa
matmul(a, b) of real[2, 7, 9], real[9, 19]	 uint8=ff67e60fc14a int32=e33e2c2a3773 int64=73e688d71ee2 float16=730641ee60cf bfloat16=41827b4ccfa5 float32=f8385e265c07 float64=e02ddc5e3a0e
mm(a, b) of real[7, 300], real[300, 19]	 float16=aac711b32640 bfloat16=090e46e75be4 float32=3a120b8254eb float64=bb3a4b7560e7
mv(a, select(b, 1, 0)) of real[7, 300], real[300, 19]	 float16=2bfd416957e5 bfloat16=c78c826e23a8 float32=17a8647fff85 float64=9f752bc3e81e
dot(select(a, 0, 0), select(b, 1, 0)) of real[7, 300], real[300, 19]	 float16=7e0cd0c03d26 bfloat16=c45136337312 float32=2ef2d322c6a7 float64=b757f0df54bb
bmm(a, b) of real[3, 5, 7], real[3, 7, 9]	 float16=67eb22b2d729 bfloat16=d2c85db370de float32=a91a11366250 float64=ac2151e69480
einsum("bij,bjk->ik", {a, b}) of real[3, 5, 7], real[3, 7, 9]	 float16=efa89f542810 bfloat16=b1cc75c5d2d4 float32=e14ad2d538ff float64=6cccdf27eadb
outer(a, b) of real[7], real[19]	 float16=5589a151d4af bfloat16=21d316772931 float32=6187b036df24 float64=e657ea04d34f
linear(a, b, c) of real[7, 21], real[35, 21], real[35]	 float16=d05c5f79feba bfloat16=8179040b59b6 float32=97dea9a650e5 float64=6ace887d6388
addmm(c, a, t(b), 0.3, 1.7) of real[7, 21], real[35, 21], real[35]	 float16=955788de16b8 bfloat16=7adde7aa746e float32=15e66d8a0436 float64=d3f94a5c883e
matmul(a, b) of real[70, 270], real[270, 75]	 float32=d3cbf27699d5
nansum(a, 2) of real[3, 5, 37]	 float16=48789569acd3 bfloat16=923089bb9d4b float32=61c7c12dab19 float64=c943e7fad023
var_mean(a, 2) of real[3, 5, 37]	 float16=689e2b2ac4ff bfloat16=0675d7697790 float32=7b09651bb6e1 float64=99e554f75525
std_mean(a, 1) of real[3, 5, 37]	 float16=3b6c7797dabf bfloat16=95bb2d9229d6 float32=6be6f2dc6595 float64=5b93d89fa2e9
a.std(0) of real[3, 5, 37]	 float16=a2eafbc3aa4e bfloat16=c96fcaadeb3e float32=bab863fc3654 float64=a00ba554443d
norm(a, 1.0, {2}) of real[3, 5, 37]	 float16=36d07721a2ff bfloat16=fda9fecd3208 float32=63103a45003f float64=eb4740841f00
linalg::vector_norm(a, 3.0, 1) of real[3, 5, 37]	 float16=0ec89115a550 bfloat16=2e62cb5ddd06 float32=abb262653af6 float64=3466afb4f412
logcumsumexp(a, 2) of real[3, 5, 37]	 float16=ba72993b4ee8 bfloat16=181f4c375d6c float32=62aac1f2a972 float64=a3714a0b9c9c
cumprod(a, 1) of real[3, 5, 37]	 float16=4d356e1f6f71 bfloat16=bdc93c1a5945 float32=dbf583d285fe float64=8c164f8f5e15
renorm(a, 2.0, 1, 17.5) of real[3, 5, 37]	 float16=3eb82a20e120 bfloat16=f87dc9b878ad float32=ef4f34b70095 float64=85d90c50e49d
kthvalue(a, 4) of real[3, 5, 37]	 float32=5f6f9de6f799 float64=128794f37f07
median(a) of real[3, 5, 37]	 float32=3de2d4a8edb8 float64=6f26076a20bd
nanmedian(a, 2) of real[3, 5, 37]	 float32=7e35ca19adc9 float64=20a1b8d68381
aminmax(a, 1) of real[5, 37]	 float32=9e91c94d667f float64=65d710b92302
mode(floor(a)).values of real[5, 37]	 float32=f6b8d1484059 float64=5f480ccd44e2
histc(a, 7, -2, 2) of real[5, 37]	 float32=c2b03923ac75 float64=02ca6d91c93e
bincount(a, b, 7) of indices[37], real[37]	 float32=a713a937a7c1 float64=3563b4a02831
a.trace() of real[7, 7]	 float16=1d59529b0dd6 bfloat16=6a5b8ad2f4c0 float32=4cad2b62e22d float64=b4b88f881079
addmv(a, b, c, 0.3, 1.7) of real[7], real[7, 21], real[21]	 float16=340c2b3091d4 bfloat16=e265f9e29805 float32=ad5ba5476484 float64=12063ff83615
baddbmm(a, b, c, 0.3, 1.7) of real[5, 9], real[3, 5, 7], real[3, 7, 9]	 float16=531bda8ed2e9 bfloat16=12ddb73ea49c float32=59a1aac14a6d float64=3327859a71d3
addbmm(a, b, c) of real[5, 9], real[3, 5, 7], real[3, 7, 9]	 float16=ff3d9c5e796d bfloat16=5cc252aef988 float32=dae04f6c9780 float64=63b7bb5fdc1e
addr(a, b, c, 0.3, 1.7) of real[7, 19], real[7], real[19]	 float16=70722a648869 bfloat16=270aa6e95f4f float32=c5fc7ae43e53 float64=179528fc0869
linalg::cross(a, b) of real[7, 3], real[7, 3]	 float16=ec5b09c94c15 bfloat16=656bfe8be6d0 float32=54b523b2733c float64=c7220cfb5981
cdist(a, b) of real[5, 19], real[7, 19]	 float32=63562f7bebbd float64=9d7f33658dc2
cdist(a, b, 1.5) of real[5, 19], real[7, 19]	 float32=e32bf3ae024d float64=48f7a470ef91
F::pdist(cat({a, b})) of real[5, 19], real[7, 19]	 float32=2d97dc8d03ef float64=2c285eada5d5
scatter_reduce(a, 0, b, c, "prod") of real[5, 7], indices[9, 7], real[9, 7]	 float32=173cb17d6c80 float64=2e98eb248952
scatter_reduce(a, 0, b, c, "amax") of real[5, 7], indices[9, 7], real[9, 7]	 float32=24a909b3a964 float64=b0a17f5a9ee5
scatter_reduce(a, 0, b, c, "mean", false) of real[5, 7], indices[9, 7], real[9, 7]	 float32=b881ef28bfdd float64=9044654aed9b
index_reduce(a, 0, select(b, 1, 0), c, "amin") of real[5, 7], indices[9, 7], real[9, 7]	 float32=a45856d99147 float64=de593f87a59f
linalg::cholesky(definite(a)) of real[2, 5, 5]	 float32=8d290840c182 float64=cbd7c8a9e0d4
linalg::cholesky_ex(definite(a), true) of real[2, 5, 5]	 float32=b0ef3f2e8861 float64=6bce2e56b422
cholesky_inverse(tril(dominant(a))) of real[2, 5, 5]	 float32=b3dd564552d0 float64=1a3bba9d6669
linalg::inv(regular(a)) of real[2, 5, 5]	 float32=a4da96842e18 float64=a8ca41d2400a
linalg::inv_ex(regular(a)) of real[2, 5, 5]	 float32=01353b1ce009 float64=13b40b8b8031
linalg::det(regular(a)) of real[2, 5, 5]	 float32=40e4a25175e1 float64=bce8cc2f542a
linalg::slogdet(regular(a))[1] of real[2, 5, 5]	 float32=090bd352e89e float64=9d71182d3f74
logdet(definite(a)) of real[2, 5, 5]	 float32=2b4ed86649f4 float64=660ee5932652
linalg::lu_factor(regular(a)) of real[2, 5, 5]	 float32=dd25f6b4c8f6 float64=15cc36b78ac5
linalg::eigvalsh(definite(a)) of real[2, 5, 5]	 float32=bf2378d9c4f7 float64=9f19af0385f4
magnitudes(linalg::eigh(definite(a))) of real[2, 5, 5]	 float32=925dd3425738 float64=77dbcd7ac2b4
linalg::matrix_exp(a) of real[2, 5, 5]	 float32=e8c0cd57de42 float64=ab5f03c7ddbe
sum(abs(linalg::eigvals(regular(a))), {1}) of real[2, 5, 5]	 float32=3f126e0dc921 float64=d70126cdd771
sum(abs(linalg::eig(regular(a))[1]), {2}) of real[2, 5, 5]	 float32=6fa233d366f2 float64=d531d7cdec7e
linalg::matrix_power(a, 5) of real[2, 5, 5]	 float32=e72c3cd8dc83 float64=0432b9651665
linalg::matrix_sqrth(definite(a)) of real[2, 5, 5]	 float32=967841eed7cc float64=fdaab239cbd8
linalg::cond(regular(a)) of real[2, 5, 5]	 float32=1a670966e2dc float64=624d6d7933ab
linalg::lu(regular(a)) of real[2, 7, 4]	 float32=53b8201a7c36 float64=5e35fbb2523f
linalg::lu(regular(a)) of real[4, 7]	 float32=1171f12f0c63 float64=ad77fc7db224
linalg::qr(a) of real[2, 7, 4]	 float32=872db4a7726c float64=be4ce021eb7c
linalg::qr(a) of real[4, 7]	 float32=a60dea15d60f float64=49c98354b35c
linalg::svdvals(a) of real[2, 7, 4]	 float32=7fd95469bac4 float64=467971880ac5
linalg::svdvals(a) of real[4, 7]	 float32=3dac1be682b1 float64=89b7fe61f20b
magnitudes(linalg::svd(regular(a), false)) of real[2, 7, 4]	 float32=0fe2e3bd62fb float64=0d45f137d53c
magnitudes(linalg::svd(regular(a), false)) of real[4, 7]	 float32=2337077fa88c float64=affe0859df7d
linalg::pinv(regular(a)) of real[2, 7, 4]	 float32=dcf46f0c584e float64=0537df3ba393
linalg::pinv(regular(a)) of real[4, 7]	 float32=5b5d6bf0649d float64=88139a0a0d17
linalg::matrix_norm(a, "nuc") of real[2, 7, 4]	 float32=bd98b78e0974 float64=64bf4b7be244
linalg::matrix_norm(a, "nuc") of real[4, 7]	 float32=d673fe6567be float64=8af770d7bd96
linalg::norm(a, -1.0, {0, 1}) of real[2, 7, 4]	 float32=64c4563f79b7 float64=0184b0a3633c
linalg::norm(a, -1.0, {0, 1}) of real[4, 7]	 float32=c98d34485f0d float64=45920cff49e7
linalg::solve(regular(a), b) of real[2, 5, 5], real[5, 3]	 float32=16a5dc890762 float64=a921ef89ac90
linalg::solve_ex(regular(a), t(b), false) of real[2, 5, 5], real[5, 3]	 float32=436b99d00fec float64=1166da359e4a
linalg::solve_triangular(dominant(a), b, true) of real[2, 5, 5], real[5, 3]	 float32=9e9663006ad5 float64=bbfd134a4483
triangular_solve(b, dominant(a), false)[0] of real[2, 5, 5], real[5, 3]	 float32=07ab1de37c30 float64=46f514d3879f
cholesky_solve(b, tril(dominant(a))) of real[2, 5, 5], real[5, 3]	 float32=b8c8fc81e1af float64=c55ebc0616ae
linalg::lu_solve(linalg::lu_factor(regular(a))[0], linalg::lu_factor(regular(a))[1], b) of real[2, 5, 5], real[5, 3]	 float32=7b1f86c846ea float64=8d27aa3f02d3
linalg::lstsq(regular(a), b, {}, "gelsd")[0] of real[7, 4], real[7, 3]	 float32=3946edb6c350 float64=bd156e8c0aa0
linalg::lstsq(regular(a), b, {}, "gels")[0] of real[7, 4], real[7, 3]	 float32=955c09e00655 float64=2f08840f2850
ormqr(a * 0.25, b, c) of real[7, 4], unit[4], real[7, 3]	 float32=2faaf4a3eacb float64=0fee00f0ed6a
linalg::householder_product(a * 0.25, b) of real[7, 4], unit[4]	 float32=cc31286407ff float64=b802baebbb42
linalg::tensorsolve(reshape(regular(a), {2, 3, 6}), b) of real[6, 6], real[2, 3]	 float32=1e6995844e91 float64=a7d5aa1c4d8e
linalg::tensorinv(reshape(regular(a), {2, 3, 6})) * b of real[6, 6], real[2, 3]	 float32=bdc1ed666d25 float64=cedd4b513e65
abs(linalg::inv(complex(regular(a), b * 0.125))) of real[5, 5], real[5, 5]	 float32=304417ef6416 float64=12627fd0b77b
abs(linalg::qr(complex(regular(a), b))[0]) of real[5, 5], real[5, 5]	 float32=2881557f14dd float64=bfbd0ea5c51a
linalg::svdvals(complex(a, b)) of real[5, 5], real[5, 5]	 float32=08c7e027ee85 float64=b778456a312a
linalg::eigvalsh(complex(definite(a), b - t(b))) of real[5, 5], real[5, 5]	 float32=29725ecd27ea float64=9dbfd1a297c0
sum(abs(linalg::eigvals(complex(regular(a), b * 0.125)))) of real[5, 5], real[5, 5]	 float32=aca67d679ccb float64=833f18315aa8
linalg::polar(regular(a)) of real[7, 4]	 float32=45d107d5c20b float64=1959ddfe22e6
geqrf(a) of real[7, 7], real[7, 3]	 float32=f2ffaa0d8c41 float64=222c9dda5137
linalg::cond(regular(a), 1.0) of real[7, 7], real[7, 3]	 float32=3c703426d4a8 float64=e1c6727a8027
linalg::matrix_rank(matmul(b, t(b))) of real[7, 7], real[7, 3]	 float32=a8f15595b148 float64=a8f15595b148
linalg::ldl_factor_ex(a + t(a)) of real[7, 7], real[7, 3]	 float32=32f70fd7c4e8 float64=0ee5354e74bf
linalg::ldl_solve(linalg::ldl_factor(a + t(a))[0], linalg::ldl_factor(a + t(a))[1], b) of real[7, 7], real[7, 3]	 float32=6ab9866f4869 float64=d0683809bbd1
lu_unpack(a, linalg::lu_factor_ex(a)[1]) of real[7, 7], real[7, 3]	 float32=5d1d68ab56cc float64=7c886f9db2c0
linalg::cholesky(definite(a)) of real[70, 70]	 float32=d8ddf9dc71e3 float64=06b04d13423a
linalg::solve(regular(a), a) of real[70, 70]	 float32=8f60b18b5a06 float64=86360d03158c
sum(abs(linalg::qr(regular(a))[0]), {1}) of real[70, 70]	 float32=6c4152ffd191 float64=c79cd9a99f3f
linalg::eigvalsh(definite(a)) of real[70, 70]	 float32=a0fec47da5f7 float64=ffdd332aeef1
linalg::svdvals(a) of real[70, 70]	 float32=5a7d599f08a8 float64=e54463b74f27
softmax(a, 1) of real[5, 37]	 float16=29d8c32a8740 bfloat16=2f3b0c44975c float32=5eb77b64a413 float64=f1460903d8a6
softmax(a, 0) of real[5, 37]	 float16=d7529898a9eb bfloat16=f5589ba46a21 float32=eb32232ed744 float64=952d524f151b
log_softmax(a, 1) of real[5, 37]	 float16=93d944339d10 bfloat16=a8a0501fca17 float32=69af7ef8452d float64=82e17b1f22c1
normalize(a) of real[5, 37]	 float16=faa316d0d0f7 bfloat16=cdbe850f1b63 float32=2ab23aa5e603 float64=8f473e2c1382
layer_norm(a, {37}, b, c) of real[5, 37], real[37], real[37]	 float16=7a4258bd6d52 bfloat16=1bbc4b8c9da3 float32=85eec0d6320a float64=b9dc24ee61a9
rms_norm(a, {37}, b, 0.01) + c of real[5, 37], real[37], real[37]	 float16=259411bbbe30 bfloat16=2acad3404e8c float32=1f50cf974655 float64=ad6bdf1a311d
group_norm(a, 2, b, c) of real[3, 6, 5, 3], real[6], real[6]	 float16=a8da67e95e5b bfloat16=92e8422f9753 float32=bb95c46c55d1 float64=0587924ad9d7
batch_norm(a, {}, {}, b, c, true) of real[3, 6, 5, 3], real[6], real[6]	 float16=32ba87b97268 bfloat16=7793bf1ce92e float32=04729e8df769 float64=d09eb51dff38
max_pool2d(relu(batch_norm(a, {}, {}, b, c, true)), {2}) of real[3, 2, 5, 37], real[2], real[2]	 float32=438d81769218 float64=63b8416171ac
batch_norm(a, d, e, b, c) of real[3, 6, 5], real[6], real[6], real[6], positive[6]	 float16=622620910dac bfloat16=5525bb4a61a1 float32=557149cd6e4a float64=fbfa6f74a070
conv1d(a, b, c, {.stride = {2}, .padding = {2}, .dilation = {2}}) of real[2, 3, 11], real[5, 3, 3], real[5]	 float16=d9908b938ad9 bfloat16=80bba90e04aa float32=1d73eabe8cac float64=f7842e6255e3
conv2d(a, b, c, {.padding = {1}}) of real[2, 3, 7, 9], real[5, 3, 3, 3], real[5]	 float16=b10dd44e4250 bfloat16=a188c2dd4e32 float32=2d00cfa1e11f float64=279b45cc7afb
conv2d(a, b, c, {.stride = {2, 1}, .dilation = {1, 2}}) of real[2, 3, 7, 9], real[5, 3, 3, 3], real[5]	 float16=68110e5c3749 bfloat16=c89813e273dd float32=204b5d5f1c5e float64=2a47e47ca488
conv2d(a, b, {}, {.padding = {1}, .groups = 3}) of real[2, 3, 5, 19], real[3, 1, 3, 3]	 float32=497e2cd5d22f float64=0ee453484526
conv2d(a, b, {}, {.padding = {1}, .groups = 3}) of real[2, 6, 5, 4], real[9, 2, 3, 2]	 float32=4ceb0cc3609b float64=850907bff064
conv2d(a, b) of real[1, 33, 4, 5], real[35, 33, 3, 3]	 float32=f88fc15bb596
conv2d(a, b) of real[2, 19, 12, 11], real[17, 19, 1, 1]	 float32=9708919bbecd
max_pool1d(a, {3}) of real[2, 3, 19]	 float16=c003486ddca1 bfloat16=7b142bbf76d1 float32=1af73386b983 float64=efd9ff5ef042
max_pool1d_with_indices(a, {2}) of real[2, 3, 19]	 float16=2fbc520c9bef bfloat16=faaa0b12f0e3 float32=b23b1dff8abc float64=267c686d03b3
avg_pool1d(a, {3}) of real[2, 3, 19]	 float16=69a54619557e bfloat16=52a8d186d68e float32=33d117073174 float64=7edcf07fa8be
adaptive_avg_pool1d(a, {4}) of real[2, 3, 19]	 float16=6087d48499e1 bfloat16=2b38ee7fa1d9 float32=a516c10b3bb0 float64=52f08e0e10e6
max_pool2d(a, {2}) of real[2, 2, 6, 37]	 float16=5c9a094ea2ca bfloat16=09dd07249b35 float32=90299464bd21 float64=3c16bb6feb6f
max_pool2d_with_indices(a, {3}, {.stride = {2}, .padding = {1}}) of real[2, 2, 6, 37]	 float16=c6b6866085d0 bfloat16=b25f8695c248 float32=aa6f728377f2 float64=0f50f1ee3028
avg_pool2d(a, {3}, {.stride = {2}, .padding = {1}}) of real[2, 2, 6, 37]	 float16=4b9426b1f28d bfloat16=cf0a747b22a0 float32=b3f1cc134330 float64=f15e40a80377
adaptive_avg_pool2d(a, {4, 5}) of real[2, 2, 6, 37]	 float16=bb802e7cf9b2 bfloat16=0ec06b0c0310 float32=27f46e2fee84 float64=eabef81711b5
max_pool2d(a, {2}) of wild[1, 2, 4, 37]	 float32=3ba8670a5ead float64=d912ba8f3585
scaled_dot_product_attention(a, b, c) of real[2, 2, 19, 9], real[2, 2, 19, 9], real[2, 2, 19, 5]	 float16=2c29f38a12cb bfloat16=70015f507453 float32=285cb392fb0f float64=c28d535f5176
scaled_dot_product_attention(a, b, c, {.is_causal = true}) of real[2, 2, 19, 9], real[2, 2, 19, 9], real[2, 2, 19, 5]	 float16=d6b1875e48d6 bfloat16=dae534806a4e float32=6f68b1928251 float64=949174fa7495
scaled_dot_product_attention(a, b, c, {.attn_mask = d}) of real[2, 5, 9], real[2, 7, 9], real[2, 7, 3], mask[5, 7]	 float32=4b2c96f0d1f4 float64=f54e64f1380f
scaled_dot_product_attention(a, b, c, {.attn_mask = d}) of real[2, 5, 9], real[2, 7, 9], real[2, 7, 3], real[5, 7]	 float32=9e31c1be9f42 float64=9cececf5a204
scaled_dot_product_attention(a, b, c, {.enable_gqa = true}) of real[1, 4, 1, 5], real[1, 2, 263, 5], real[1, 2, 263, 3]	 float32=50946d145c88 float64=0359c13504ba
scaled_dot_product_attention(a, b, c, {.is_causal = true}) of real[1, 281, 3], real[1, 281, 3], real[1, 281, 2]	 float32=b5e6df51794c float64=ca80c4380c5d
scaled_dot_product_attention(a, b, c, {.attn_mask = d}) of real[1, 7, 3], real[1, 701, 3], real[1, 701, 2], mask[7, 701]	 float32=e4250129de77 float64=e19348efc85a
cross_entropy(a, b) of real[19, 7], indices[19], positive[7]	 float16=9e86318323fc bfloat16=16e7e8804a3d float32=a15a7950cb6a float64=045cc458cb1a
cross_entropy(a, b, {.weight = c, .ignore_index = 2}, 0.2) of real[19, 7], indices[19], positive[7]	 float16=35afbdc2681f bfloat16=1679cab8aaed float32=cd41bf219496 float64=e7506875a26d
nll_loss(a, b, {.weight = c}) of real[19, 7], indices[19], positive[7]	 float16=46f4cb0e71e4 bfloat16=2a34e7277a77 float32=d82412141721 float64=c0be8a2f3350
cross_entropy(a, b) of real[5, 13], unit[5, 13]	 float16=b2f1288cd5b8 bfloat16=bb9ba8a0a1ac float32=143e2cf51b7b float64=f0a31e37d75e
mse_loss(a, b) of real[5, 13], unit[5, 13]	 float16=02105094aca0 bfloat16=068d02383475 float32=523bb407af33 float64=673e1b9a7c0e
l1_loss(a, b) of real[5, 13], unit[5, 13]	 float16=561516c66a50 bfloat16=322a2fbb7750 float32=ec36b083462d float64=0ed8bf102ba9
smooth_l1_loss(a, b) of real[5, 13], unit[5, 13]	 float16=de280be8f2f1 bfloat16=e78a57b3310c float32=ad1941b55a88 float64=178a1459e525
huber_loss(a, b) of real[5, 13], unit[5, 13]	 float16=de280be8f2f1 bfloat16=e78a57b3310c float32=ad1941b55a88 float64=178a1459e525
binary_cross_entropy_with_logits(a, b) of real[5, 13], unit[5, 13]	 float16=07d9b2bfc4d2 bfloat16=813b4673bca4 float32=f255484c0c55 float64=6b791ced91e0
binary_cross_entropy(a, b) of unit[5, 13], unit[5, 13]	 float16=5f374a3f10f7 bfloat16=335f505ecc98 float32=06755cfb044b float64=25519ed18bd2
F::multi_margin_loss(a, b, 2, 0.7) of real[7, 5], indices[7]	 float16=ece91f87ca86 bfloat16=00c8adf89476 float32=e7a3b85e252b float64=1638215ae655
F::multilabel_margin_loss(a, b - 1) of real[7, 5], indices[7, 5]	 float16=922099951e13 bfloat16=c38d2875ff98 float32=14569a0be7fa float64=799b30c1ffd9
F::ctc_loss(log_softmax(a, 2), b + 1, {11, 9}, {4, 3}) of real[11, 2, 5], indices[2, 4]	 float32=b9736c7828ff float64=854d07442a08
F::embedding_bag(a, b) of indices[5, 4], real[7, 9]	 float16=99a43ff6fc4a bfloat16=13b45609ce65 float32=5c7620c86053 float64=b8da2b3de332
F::embedding_bag(a, b, {}, "max") of indices[5, 4], real[7, 9]	 float16=4021a2476b85 bfloat16=449510323faf float32=5eacd19cd79b float64=35210ea72045
conv3d(a, b, c, {.stride = {2, 1, 2}, .padding = {1}}) of real[2, 3, 4, 5, 6], real[4, 3, 2, 3, 2], real[4]	 float16=2df151fcdbaa bfloat16=a78824469d34 float32=8838c8a68ce8 float64=3bd976aae768
conv_transpose1d(a, b, c, {.stride = {2}}) of real[2, 3, 7], real[3, 4, 3], real[4]	 float16=211ba02f9fd4 bfloat16=00cbd1d4539b float32=7674b863a6f0 float64=c4693e74e5fe
conv_transpose2d(a, b, c, {.stride = {2}, .padding = {1}, .output_padding = {1}, .groups = 2}) of real[2, 4, 3, 5], real[4, 3, 3, 2], real[6]	 float16=ccfec1ef8490 bfloat16=4f87a1daad96 float32=8419f96580eb float64=a10756452a55
conv_transpose3d(a, b, c, {.stride = {2}}) of real[1, 2, 3, 2, 4], real[2, 3, 2, 2, 3], real[3]	 float32=7736f05297f9 float64=60f7df522c0b
F::fold(a, {4, 5}, 2) of real[2, 12, 12]	 float16=a620740001cf bfloat16=1bdc2b0d403f float32=06e70a3b00e9 float64=4db10dc3efeb
F::adaptive_max_pool1d(a, 4) of real[2, 3, 11]	 float16=2843efe09d55 bfloat16=a0ebf6c71255 float32=ae75adfd867b float64=d4bb0e3e82e2
F::adaptive_max_pool2d_with_indices(a, {3, 4}) of real[2, 2, 7, 9]	 float16=e9db1341d632 bfloat16=6ded1d4585e4 float32=21a8a28bdd63 float64=cb9c74be5c20
F::max_pool3d(a, 3, 2, 1) of real[1, 2, 5, 6, 7]	 float16=d2218d28270e bfloat16=78609df7e8da float32=566a1897c5ef float64=73fe80502323
F::avg_pool3d(a, 3, 2, 1) of real[1, 2, 5, 6, 7]	 float16=d5a944ca5875 bfloat16=bd762daf2e93 float32=18802c39032d float64=06a506d96905
F::adaptive_max_pool3d(a, {2, 4, 3}) of real[1, 2, 5, 6, 7]	 float16=fc049c4e8883 bfloat16=db7fdc05868f float32=08467d933011 float64=fa3d25917160
F::adaptive_avg_pool3d(a, {2, 4, 3}) of real[1, 2, 5, 6, 7]	 float16=0d376b5ed21c bfloat16=397425b61ecf float32=bdd70dec6c63 float64=c014b908d991
F::fractional_max_pool2d(a, 2, {4, 5}, b) of real[2, 3, 9, 8], unit[2, 3, 2]	 float32=1c0e2c85f185 float64=1de45441d33c
F::fractional_max_pool3d(a, 2, 3, b) of real[1, 2, 6, 7, 8], unit[1, 2, 3]	 float32=788097c9cbea float64=d438e57522fa
F::interpolate(a, {8, 11}) of real[2, 2, 5, 7]	 float16=852497d8df11 bfloat16=dea716c01489 float32=c5bd63f6f0ac float64=9947677e51d1
F::interpolate(a, {8, 4}, {}, "bilinear") of real[2, 2, 5, 7]	 float16=a4a4e33a1217 bfloat16=42fbf5c13a92 float32=bbc75b066732 float64=c5bafc3ad8c2
F::interpolate(a, {8, 11}, {}, "bicubic", true) of real[2, 2, 5, 7]	 float16=540e0c8b3724 bfloat16=65d2e0a99119 float32=5d1fdafeb4b0 float64=9376e04ca332
F::interpolate(a, {3, 4}, {}, "bilinear", false, {}, true) of real[2, 2, 5, 7]	 float16=77cf5976cc27 bfloat16=7d720a1eed6b float32=ec525b6a2a94 float64=e079bdd32c18
F::grid_sample(a, b * 0.4) of real[2, 2, 5, 7], real[2, 3, 4, 2]	 float32=ab7697d8f631 float64=d58f8d2821b0
F::grid_sample(a, b * 0.5, "bicubic", "reflection", true) of real[2, 2, 5, 7], real[2, 3, 4, 2]	 float32=3eae2cc5f548 float64=f2d27bac892c
complex(a, b) of real[59], real[59]	 float32=f06f3decb85e float64=c569b5d8dd7d
polar(abs(a), b) of real[59], real[59]	 float32=056ff058fd44 float64=8dcb356b00c9
view_as_complex(a) of real[33, 2]	 float32=acdb87628be1 float64=c34020493b90
real(a) * imag(a) of real[59]	 complex64=3e876ee5a9a7 complex128=2d08c18d52dd
view_as_real(resolve_conj(conj(a))) of real[59]	 complex64=e2e42124fb35 complex128=9ff2377d3545
abs(a) of real[59]	 complex64=1258a7382457 complex128=c55d67e1ac7d
angle(a) of real[59]	 complex64=62ff2426aaeb complex128=a65419859e32
sgn(a) of real[59]	 complex64=49f0ae5c1a2f complex128=0a878139cadb
exp(a) of real[59]	 complex64=27630b858d1d complex128=0d4e048ea3b3
expm1(a) of real[59]	 complex64=7639df1067d9 complex128=dc099432ea6a
log(a) of real[59]	 complex64=225d75342558 complex128=45592435145a
log1p(a) of real[59]	 complex64=92e45342308b complex128=50ae166e425c
sqrt(a) of real[59]	 complex64=76655d555056 complex128=2331bf4611e8
sin(a) of real[59]	 complex64=3eead3346e23 complex128=d21e6469c648
cos(a) of real[59]	 complex64=454c77321745 complex128=2fd91b52dfda
tanh(a) of real[59]	 complex64=88258f4e88e4 complex128=c068957293b8
asin(a) of real[59]	 complex64=6361d29d8f12 complex128=25372d6355ad
acos(a) of real[59]	 complex64=f79823d1339a complex128=f3e36d3f1457
acosh(a) of real[59]	 complex64=5f438ff08fce complex128=06d0a6c08efa
atanh(a) of real[59]	 complex64=73d80579c737 complex128=2db612a466e1
a * b + a of real[59], real[59]	 complex64=169d07b1994d complex128=498320405423
a / b of real[59], real[59]	 complex64=3c9c7c275957 complex128=1dcbd1c1b552
pow(a, b / 4) of real[59], real[59]	 complex64=ebbdbdc0affa complex128=03f0a6a667ff
vdot(a, b) of real[59], real[59]	 complex64=863cf63b311a complex128=f074fff8dcb6
sum(a, {1}) of real[5, 29]	 complex64=cf20ba04c5fd complex128=b88c770b53aa
prod(a, {0}) of real[5, 29]	 complex64=15128960f7f0 complex128=a348a11d0741
cumsum(a, 1) of real[5, 29]	 complex64=d538408af3bc complex128=bed00a2ba630
matmul(a, b) of real[7, 31], real[31, 19]	 complex64=2c58942adb9c complex128=e950a2b8743b
fft::fft(a) of real[3, 240]	 complex64=ea1816343a94 complex128=63759a5e1999
fft::fft(a) of real[2, 14]	 complex64=31cc7112ce7c complex128=7d607226f06b
fft::fft(a) of real[67]	 complex64=cf38a7bba24d complex128=d1f91c84c835
fft::fft(a) of real[1000]	 complex64=02808285ddac complex128=78c9bc15b46c
fft::ifft2(a) of real[6, 17]	 complex64=ace446422994 complex128=b82bcfba4fb9
fft::irfft(a) of real[6, 17]	 complex64=c1723725158c complex128=bbb7a526fc1d
fft::hfft(a, 9) of real[6, 17]	 complex64=9d1faa29c617 complex128=69b1d764c5dd
fft::ifftshift(fft::fftshift(a, {1}), {0}) of real[6, 17]	 complex64=fad6dcf5a782 complex128=b4efab2706a4
fft::rfft(a) of real[3, 80]	 float32=9cea64047c30 float64=f0a962ac9eaa
fft::rfft(a) of real[15]	 float32=8dcc72bb86e0 float64=d18a233d54b2
fft::ihfft(a) of real[3, 80]	 float32=625669fd7306 float64=68e9329a704f
fft::ihfft(a) of real[15]	 float32=3c9b93705ed2 float64=574018690e72
fft::fftfreq(9, 0.3)	 float32=bf46572a3eb4
fft::rfftfreq(9)	 float32=d69602331c3e
hann_window(20)	 float32=bb927a9388b6
hamming_window(20, false)	 float32=38f1668fc585
stft(a, 12, 5, 12, b, true, "reflect", false, true, true) of real[2, 50], positive[12]	 float32=b8b85790094c float64=ed6fa12007f5
istft(complex(a, a * a).view({2, 10, 5}), 18, 5, 12, b) of real[2, 50], positive[12]	 float32=b0877cfceaa1 float64=6fdc401a1628
a * b + a of wild[59], wild[59]	 int8=eaa214b18ef3 int16=fded54d4d9b8
matmul(a, b) of wild[5, 30], wild[30, 7]	 int8=134c55f46e33 int16=ee5f2c2dfb48
to(to(exp(a) * a * 3, DType::Float8E4M3FN), DType::Float32) of real[59]	 float32=fafac8a49239
to(to(exp(a) * a * 3, DType::Float8E4M3FNUZ), DType::Float32) of real[59]	 float32=fafac8a49239
to(to(exp(a * 3) * a / 3, DType::Float8E5M2), DType::Float32) of real[59]	 float32=e61a40d6b4aa
to(to(exp(a * 3) * a / 3, DType::Float8E5M2FNUZ), DType::Float32) of real[59]	 float32=e61a40d6b4aa
to(to(exp(a * 9), DType::Float8E8M0FNU), DType::Float32) of real[59]	 float32=769526b0fec0
rand({131}, dtype)	 float16=a0848da2431a bfloat16=21fb30a83f9a float32=b51d8cc613f4 float64=61986075600e
randn({131}, dtype)	 float16=72c3021918a9 bfloat16=5d05408adb29 float32=3136db38d770 float64=ecf9bbc953bb
rand({67}, dtype, default_generator().fork({3, -1}))	 float16=94f62b9e1464 bfloat16=592ae8ddc187 float32=dca32701d267 float64=131f10b41472
randint(3, 200, {67}, dtype)	 uint8=7c6f414897a2 int32=6c0e06d0ffc4 int64=b8b254d9f104
randperm(67, dtype)	 uint8=99cc3d245dbe int32=6c02823760ec int64=efc7eee19ac2
uniform_(clone(a), -1.0, 2.5) of real[7, 19]	 float16=13e3d15330bd bfloat16=cdadbb84afe9 float32=345bc935acb8 float64=084b6c85ca32
normal_(clone(a), 0.5, 1.5) of real[7, 19]	 float16=e45a5c2882c2 bfloat16=71b44a3c41f6 float32=3c2d0516b46e float64=36ca6aaeedca
exponential_(clone(a), 2.5) of real[7, 19]	 float16=6f177bd36dd2 bfloat16=d0cabe1404ac float32=d01c777a71d5 float64=3088ffbe25dd
bernoulli_(clone(a), 0.3) of real[7, 19]	 float16=9a4168ac380a bfloat16=ee04b0e3423a float32=9eb5ff4f8c02 float64=89bb5e32bd49
normal(a, 1.5) of real[7, 19]	 float16=1de9fe1a73dc bfloat16=268ce159c585 float32=a3a6327583ba float64=b2b313dd8ad7
uniform_(clone(a), 1000.0, 1000.125) of real[20000]	 float32=6c68c7efd4c5
nn::init::xavier_uniform_(clone(a)) of real[7, 19]	 float32=4d0efe687446 float64=fe2ffbca7b4c
nn::init::xavier_normal_(clone(a)) of real[7, 19]	 float32=edbbc30dbadf float64=a44697f1c6e4
nn::init::kaiming_uniform_(clone(a), 0.3) of real[7, 19]	 float32=01ef5a3ad451 float64=22b57ccee3d5
nn::init::kaiming_normal_(clone(a), 0.3) of real[7, 19]	 float32=dec149acf89e float64=d56f9936fcba
nn::init::trunc_normal_(clone(a)) of real[7, 19]	 float32=7c77b33e31f3 float64=a441b1ff5c3d
bernoulli(a) of unit[3, 37]	 float32=ae1cb2e50f0b float64=b3e07cde1f71
multinomial(a, 5) of unit[3, 37]	 float32=8825f90821cd float64=8825f90821cd
multinomial(a, 23, true) of unit[3, 37]	 float32=3e019f549455 float64=3e019f549455
dropout(a, 0.3) of real[3, 5, 2, 7]	 float16=b8c11fda3fcc bfloat16=4616b8243b0b float32=71d20c87a8cb float64=7f4ef5fff0d6
dropout2d(a, 0.3) of real[3, 5, 2, 7]	 float16=95ade109276a bfloat16=6b592a54c362 float32=22c4d27591aa float64=423c05eb2b18
scaled_dot_product_attention(a, b, c, {.dropout_p = 0.3}) of real[2, 5, 9], real[2, 7, 9], real[2, 7, 3]	 float32=a4901bc82e46 float64=6acc9136908c
a.clone().log_normal_(0.5, 0.7) of real[7, 19]	 float32=35d8304a6dc4 float64=d702bc70fdce
a.clone().cauchy_(0.5, 1.5) of real[7, 19]	 float32=a6301aae3604 float64=258d2c6a321d
a.clone().geometric_(0.3) of real[7, 19]	 float32=eff4be803258 float64=156fc3995a09
i0(a * 8) of real[67]	 float32=e2fb33089613 float64=ab6eaa9f79d9
special::i0e(a * 8) of real[67]	 float32=0d0db7b5ec38 float64=40029ca7bfba
special::i1(a * 8) of real[67]	 float32=f4180a8c9627 float64=b69d40ced9ce
special::i1e(a * 8) of real[67]	 float32=c14cc741057f float64=9128f5874975
special::airy_ai(a * 4) of real[67]	 float32=0e5184750736 float64=a16cfb5bc605
special::spherical_bessel_j0(a * 8) of real[67]	 float32=982b9673ce3d float64=3cb19b317a73
special::modified_bessel_k0(a) of positive[67]	 float32=3448a9e1bdbe float64=2b9a8703d79a
special::modified_bessel_k1(a) of positive[67]	 float32=cdfaf4055e4c float64=de509bfb1dd8
special::scaled_modified_bessel_k0(a * 8) of positive[67]	 float32=68940129bf92 float64=9899868e82e5
special::scaled_modified_bessel_k1(a * 8) of positive[67]	 float32=b5978836e895 float64=0f87d58b2842
special::bessel_j0(a * 8) of positive[67]	 float32=a0e4db8ba626
special::bessel_j1(a * 8) of positive[67]	 float32=6148ce2adf4f
special::bessel_y0(a * 8) of positive[67]	 float32=1ead2d21bb12
special::bessel_y1(a * 8) of positive[67]	 float32=9883f40ae887
igamma(a, b) of positive[67], positive[67]	 float32=20d08a554690 float64=322f0df0903a
igammac(a, b) of positive[67], positive[67]	 float32=d5eec6721d50 float64=557955398fa9
special::zeta(a + 1, b) of positive[67], positive[67]	 float32=9c9bf2c15503 float64=88e3ae09272d
polygamma(2, a) of positive[67]	 float32=22810b680f7f float64=6f8cd5450d3c
kaiser_window(37, true, 7.5, dtype)	 float32=c7d0c81ff3b1 float64=999c4738488b
special::chebyshev_polynomial_t(a, b) of unit[67], indices[67]	 float32=44e687b383c7 float64=4a620017b603
special::chebyshev_polynomial_u(a, b) of unit[67], indices[67]	 float32=d6e1b4c5a912 float64=bc378115aeb7
special::chebyshev_polynomial_v(a, b) of unit[67], indices[67]	 float32=27b2b7e333cf float64=64db9208eb25
special::chebyshev_polynomial_w(a, b) of unit[67], indices[67]	 float32=c669b922b704 float64=dc1f1c055593
special::shifted_chebyshev_polynomial_t(a, b) of unit[67], indices[67]	 float32=dc53b9363847 float64=c1f6e118741b
special::shifted_chebyshev_polynomial_u(a, b) of unit[67], indices[67]	 float32=ed7cdd3dcb3c float64=28c67f470066
special::shifted_chebyshev_polynomial_v(a, b) of unit[67], indices[67]	 float32=349acd0253aa float64=f2ce77dd94a5
special::shifted_chebyshev_polynomial_w(a, b) of unit[67], indices[67]	 float32=d760c79f4875 float64=5a8b8f109d84
special::hermite_polynomial_h(a, b) of unit[67], indices[67]	 float32=c8125514d14c float64=783932db08bc
special::hermite_polynomial_he(a, b) of unit[67], indices[67]	 float32=9c7fe8ed2efe float64=49ad0d1dce5b
special::laguerre_polynomial_l(a, b) of unit[67], indices[67]	 float32=b5bc63e9020d float64=1cc63cfdd8b0
special::legendre_polynomial_p(a, b) of unit[67], indices[67]	 float32=4d6fea61cd1a float64=5ac71afa6c5f
standard_gamma(a) of positive[67]	 float32=7b90edeef348 float64=97043fce35cf
dirichlet(a) of positive[67]	 float32=41bc3a19c0af float64=c3534d156062
poisson(a * 3) of positive[67]	 float32=ac20117d8b9c float64=8600db63f070
binomial(floor(a * 6), a / 6) of positive[67]	 float32=4a3862e92ea1 float64=1a538c64bf01
sparse_mm(a, b, 9, c) of indices[2, 37], real[37], real[7, 19]	 float16=f9156aef2764 bfloat16=8a10a7b52461 float32=ddff30b0ee8f float64=70434af7e54f
sampled_mm(a, c, flip(c, {0})) * b of indices[2, 37], real[37], real[7, 19]	 float16=d21d5e6f6e79 bfloat16=df78438ee4ed float32=b076abb5574f float64=54d91bc47f2e
sparse_mm(a, b, 9, c, "mean") of indices[2, 37], real[37], real[7, 19]	 float32=0298432719be float64=8ac0b4653808
sparse_mm(a, b, 9, c, "amin") of indices[2, 37], real[37], real[7, 19]	 float32=3411040ac8d0 float64=b6d31024a0c2
segment_reduce(a, "mean", arange(3, 6)) of real[12, 5]	 float32=513b0efa6f4b float64=0b5e2fb8f3d0
histogram(a, 7, {-2.0, 2.5}, b, true) of real[67, 2], unit[67, 2]	 float32=ccda4ccac70e float64=ed0bbb55d604
histogramdd(a, {3, 4}) of real[67, 2], unit[67, 2]	 float32=df29b5624334 float64=c09f6e2d09f7
nms(cat({a, a + b}, 1), c, 0.3) of unit[37, 2], unit[37, 2], real[37]	 float32=b105aae6a3a4 float64=b105aae6a3a4
roi_align(a, cat({to(c, dtype), b, b * 3 + 2}, 1), 3, 0.5, 2) of real[2, 3, 7, 9], positive[5, 2], indices[5, 1]	 float32=3e6e080ee4a9 float64=c9755a05fe7b
deform_conv2d(a, b, c, d, 2, 1, 1, e) of real[2, 3, 5, 6], real[2, 8, 3, 4], real[4, 3, 2, 2], real[4], unit[2, 4, 3, 4]	 float32=227d1d141450 float64=3dab8cbedd1a
sgd(a, b, {.lr = 0.1}) of real[67], real[5, 67]	 float16=2ca114e3f44c bfloat16=6956230b131f float32=bb8b7357f320 float64=b24b48d34f0f
sgd(a, b, {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.1, .nesterov = true}) of real[67], real[5, 67]	 float16=610201764271 bfloat16=1d642ed13c95 float32=7ab531b996b5 float64=cbb2f4aa1e5f
adam(a, b, {.lr = 0.1, .weight_decay = 0.1, .amsgrad = true}) of real[67], real[5, 67]	 float16=a08f2eca346e bfloat16=32eacb58ce91 float32=20d56204d02e float64=6f18f8df4775
adamw(a, b, {.lr = 0.1}) of real[67], real[5, 67]	 float16=efde93da1700 bfloat16=cb53f1ca0c18 float32=a8555192fa54 float64=2de5c063f694
clipped_by_norm(a, b, 2.0) of real[67], real[5, 67]	 float16=fe1fcdcb4a6c bfloat16=4765ccff113e float32=570586fc0c79 float64=27f75a79b6d0
clipped_by_norm(a, b, 1.5) of real[67], real[5, 67]	 float16=9e9c60257f47 bfloat16=602cf62c50a0 float32=98de08cc90e9 float64=5665fb96d4cf
running_statistics(a, b, c) of real[3, 6, 5], real[6], positive[6]	 float32=f7e3cc78b7d4 float64=1c8b66e74c97
scheduled_rates()	 float32=5bc98cf08573
gradient(softmax(tanh(matmul(a, b)), 1), a) of real[5, 9], real[9, 7]	 float32=0c6d7381730e float64=ba6bbcd96d7e
gradient(layer_norm(matmul(a, b), {7}), a) of real[5, 9], real[9, 7]	 float32=8cac8a9d2970 float64=c12daa44fa92
tangent_of_gelu_product(a, b) of real[5, 9], real[9, 7]	 float32=cdb41f0627a0 float64=01f9f6a9211a
gradient(scaled_dot_product_attention(a, b, b, {.is_causal = true}), a) of unit[2, 5, 9], unit[2, 5, 9]	 float32=4732ea2ed72b float64=5f01edf5b09f
train_mlp(noisy(a, b, c), b) of real[10, 1, 12, 12], indices[100, 4], real[100, 4, 1, 12, 12]	 float32=69e2b3330696
train_cnn(noisy(a, b, c), b) of real[10, 1, 12, 12], indices[100, 4], real[100, 4, 1, 12, 12]	 float32=cffbb5005f6c
train_gpt(remainder(cumsum(a + 1, 2), kVocabulary)) of indices[100, 2, 10]	 float32=f60b2c6c3914
)table"
