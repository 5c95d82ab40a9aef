import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.jar.JarFile;

/**
 * Runs jars again and again in one JVM, so that Java compiles their code once. Java runs this file as source.
 * A request is a jar's checksum, its URI and its arguments; an empty one only waits until the host has started.
 * Resident, in processes.py, describes the protocol.
 */
public class Host {
    public static void main(String[] unused) throws Exception {
        Map<String, Method> mains = new HashMap<>();
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            if (!line.isEmpty()) {
                run(mains, line.split(" "));
            }
            System.err.flush();
            System.out.print("\0\n");
            System.out.flush();
        }
        System.exit(0);
    }

    private static void run(Map<String, Method> mains, String[] words) throws Exception {
        String jar = words[0] + words[1]; // another jar may have taken its place
        if (!mains.containsKey(jar)) {
            mains.put(jar, mainOf(new URL(words[1])));
        }
        try {
            mains.get(jar).invoke(null, (Object) Arrays.copyOfRange(words, 2, words.length));
        } catch (InvocationTargetException failure) {
            failure.getCause().printStackTrace();
            System.exit(1); // a failed run can leave threads and state behind
        }
    }

    /** Each jar has a class loader of its own, since all versions of Beagle use the same names. */
    private static Method mainOf(URL location) throws Exception {
        try (JarFile jar = new JarFile(new File(location.toURI()))) {
            String name = jar.getManifest().getMainAttributes().getValue("Main-Class");
            ClassLoader loader = new URLClassLoader(new URL[] {location}, ClassLoader.getPlatformClassLoader());
            return loader.loadClass(name).getMethod("main", String[].class);
        }
    }
}
